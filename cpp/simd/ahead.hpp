// Prefetching.
#pragma once

#include <cstdint>

#include "simd/vec.hpp"

namespace pufast::PUFAST_ISA {

/// With more columns than this, a vector with an entry for each outgrows the second-level cache.
constexpr Index kWide = 1 << 15;

/// Fetches rows in memory order, a little at a time, while a loop works on what is in cache.
/// It may run past the end of an array: a prefetch never faults.
class Ahead {
 public:
  Ahead() = default;

  /// Starts `offset` values past `base`; a row is `length` values.
  template <class T>
  Ahead(const T* base, Index offset, Index length)
      : next_(reinterpret_cast<std::uintptr_t>(base) +
              static_cast<std::uintptr_t>(offset) * sizeof(T)),
        row_bytes_(static_cast<std::size_t>(length) * sizeof(T)) {}

  PUFAST_INLINE void fetch(std::size_t bytes) {
    for (std::size_t line = 0; line < bytes; line += 64) {
      __builtin_prefetch(reinterpret_cast<const void*>(next_ + line));
    }
    next_ += bytes;
  }

  PUFAST_INLINE void fetch_rows(std::size_t rows) { fetch(rows * row_bytes_); }

 private:
  std::uintptr_t next_ = 0;
  std::size_t row_bytes_ = 0;
};

}  // namespace pufast::PUFAST_ISA
