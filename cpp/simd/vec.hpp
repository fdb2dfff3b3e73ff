// Vectors of this instruction set's width, on the compiler's generic vector types.
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

#include "isa.hpp"
#include "objectives.hpp"
#include "parallel.hpp"

namespace pufast::PUFAST_ISA {

constexpr Isa kIsa = Isa::PUFAST_ISA;

template <class T>
constexpr int kLanes = PUFAST_VECTOR_BYTES / sizeof(T);

template <class T, int Lanes>
struct VecOf {
  typedef T type __attribute__((vector_size(Lanes * sizeof(T))));
};

template <class T, int Lanes = kLanes<T>>
using Vec = typename VecOf<T, Lanes>::type;

template <class V>
using Element = std::decay_t<decltype(std::declval<V>()[0])>;

template <class V>
constexpr int kLanesOf = sizeof(V) / sizeof(Element<V>);

template <class V, class T, std::size_t... Lane>
PUFAST_INLINE V convert_lanes(const T* from, std::index_sequence<Lane...>) {
  return V{static_cast<Element<V>>(from[Lane])...};
}

/// Reads one V from unaligned memory, converting each value if its type differs.
template <class V, class T>
PUFAST_INLINE V load(const T* from) {
  if constexpr (std::is_same_v<T, Element<V>>) {
    V v;
    std::memcpy(&v, from, sizeof v);
    return v;
  } else {
    return convert_lanes<V>(from, std::make_index_sequence<kLanesOf<V>>{});
  }
}

template <class V>
PUFAST_INLINE void store(Element<V>* to, V v) {
  std::memcpy(to, &v, sizeof v);
}

/// Reads at most `count` values; the other lanes are 0.
template <class V, class T>
PUFAST_INLINE V load_some(const T* from, Index count) {
  if (count >= kLanesOf<V>) return load<V>(from);
  T padded[kLanesOf<V>] = {};
  for (Index lane = 0; lane < count; ++lane) padded[lane] = from[lane];
  return load<V>(padded);
}

template <class V>
PUFAST_INLINE void store_some(Element<V>* to, V v, Index count) {
  if (count >= kLanesOf<V>) return store(to, v);
  for (Index lane = 0; lane < count; ++lane) to[lane] = v[lane];
}

template <class V>
PUFAST_INLINE V broadcast(Element<V> value) {
  return value - V{};  // unlike adding 0, subtracting it changes no value, and compiles to nothing
}

template <class To, class From>
PUFAST_INLINE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

template <class V>
PUFAST_INLINE Element<V> sum_lanes(V v) {
  if constexpr (kLanesOf<V> == 1) {
    return v[0];
  } else if constexpr (kLanesOf<V> == 2) {
    return v[0] + v[1];
  } else {
    Vec<Element<V>, kLanesOf<V> / 2> halves[2];
    std::memcpy(halves, &v, sizeof v);
    return sum_lanes(halves[0] + halves[1]);
  }
}

/// to[lane] += v[lane], in double.
template <class V>
PUFAST_INLINE void add_to(double* to, V v) {
  Element<V> lanes[kLanesOf<V>];
  store(lanes, v);
  using Doubles = Vec<double, (kLanesOf<V> < kLanes<double> ? kLanesOf<V> : kLanes<double>)>;
  for (int lane = 0; lane < kLanesOf<V>; lane += kLanesOf<Doubles>) {
    store(to + lane, load<Doubles>(to + lane) + load<Doubles>(lanes + lane));
  }
}

constexpr Index round_up(Index value, Index multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// Scattered reads of a large array otherwise miss the address cache as well as the data cache.
inline void advise_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::uintptr_t kPage = 1 << 21;
  const auto start = reinterpret_cast<std::uintptr_t>(memory);
  const std::uintptr_t begin = (start + kPage - 1) & ~(kPage - 1),
                       end = (start + bytes) & ~(kPage - 1);
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
#endif
}

/// Zeroed memory that starts on a cache line and shares none with other data.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size) {
    const auto bytes = static_cast<std::size_t>(round_up(size * Index{sizeof(T)} + 1, kLine));
    data_.reset(static_cast<T*>(::operator new(bytes, std::align_val_t{kLine})));
    advise_huge_pages(data_.get(), bytes);
    std::memset(data_.get(), 0, bytes);
  }
  T* data() const { return data_.get(); }
  T& operator[](Index i) const { return data_.get()[i]; }

 private:
  static constexpr Index kLine = 64;
  struct Free {
    void operator()(T* memory) const { ::operator delete(memory, std::align_val_t{kLine}); }
  };
  std::unique_ptr<T, Free> data_;
};

}  // namespace pufast::PUFAST_ISA
