// The run-time choice of instruction set.
//
// A family of kernels is a class template over Isa, declared in cpp/ and defined in cpp/simd/.
// The build compiles cpp/simd once per instruction set, and each copy instantiates the template
// for its own. Callers reach the active copy through with_isa.
#pragma once

#include <string>
#include <type_traits>
#include <vector>

namespace pufast {

/// `wide` is the 512-bit code made of baseline instructions. Only test builds have it.
enum class Isa { wide, baseline, avx2, avx512 };

Isa active_isa();
std::string isa_name(Isa isa);

/// The instruction sets that this build has and this CPU runs, the fastest last.
std::vector<Isa> supported_isas();

/// Throws std::invalid_argument unless `name` is that of a supported instruction set.
void select_isa(const std::string& name);

/// Calls body(isa), where isa converts to the active Isa at compile time.
template <class Body>
auto with_isa(Body&& body) {
  switch (active_isa()) {
#ifdef PUFAST_HAS_WIDE
    case Isa::wide:
      return body(std::integral_constant<Isa, Isa::wide>{});
#endif
#ifdef PUFAST_HAS_AVX2
    case Isa::avx2:
      return body(std::integral_constant<Isa, Isa::avx2>{});
#endif
#ifdef PUFAST_HAS_AVX512
    case Isa::avx512:
      return body(std::integral_constant<Isa, Isa::avx512>{});
#endif
    default:
      return body(std::integral_constant<Isa, Isa::baseline>{});
  }
}

}  // namespace pufast
