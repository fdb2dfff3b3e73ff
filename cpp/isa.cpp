#include "isa.hpp"

#include <atomic>
#include <stdexcept>

namespace pufast {
namespace {

std::atomic<Isa>& active() {
  static std::atomic<Isa> isa{supported_isas().back()};
  return isa;
}

}  // namespace

Isa active_isa() { return active().load(std::memory_order_relaxed); }

std::string isa_name(Isa isa) {
  switch (isa) {
    case Isa::wide:
      return "wide";
    case Isa::avx2:
      return "avx2";
    case Isa::avx512:
      return "avx512";
    default:
#if defined(__aarch64__)
      return "neon";
#else
      return "baseline";
#endif
  }
}

std::vector<Isa> supported_isas() {
  std::vector<Isa> isas;
#ifdef PUFAST_HAS_WIDE
  isas.push_back(Isa::wide);
#endif
  isas.push_back(Isa::baseline);
#ifdef PUFAST_HAS_AVX2
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi") && __builtin_cpu_supports("popcnt")) {
    isas.push_back(Isa::avx2);
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
      isas.push_back(Isa::avx512);
    }
  }
#endif
  return isas;
}

void select_isa(const std::string& name) {
  std::string choices;
  for (Isa isa : supported_isas()) {
    if (isa_name(isa) == name) {
      active().store(isa);
      return;
    }
    choices += (choices.empty() ? "" : ", ") + isa_name(isa);
  }
  throw std::invalid_argument("The instruction set '" + name +
                              "' is not available here. Choose one of: " + choices + ".");
}

}  // namespace pufast
