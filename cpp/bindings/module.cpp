#include "bindings/common.hpp"
#include "bindings/objectives.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace pufast;
  module.doc() = "The CPU kernels of pufast. Private: use pufast.ops.";
  module.def("active_isa", [] { return isa_name(active_isa()); });
  module.def("select_isa", &select_isa);
  module.def("supported_isas", [] {
    std::vector<std::string> names;
    for (Isa isa : supported_isas()) names.push_back(isa_name(isa));
    return names;
  });
  module.def("objectives", [] {
    pybind11::list all;
    for (int kind = 0; kind < Objectives::kSize; ++kind) {
      const Traits is = traits_of(kind);
      all.append(pybind11::make_tuple(is.name, scores_for(kind), is.convex, is.kinked, is.quadratic,
                                      is.stand_in_curvature));
    }
    return all;
  });
  bindings::bind_matrix(module);
  bindings::bind_passes(module);
  bindings::bind_plateau(module);
  bindings::bind_kernels(module);
  bindings::bind_trees(module);
  bindings::bind_bagged(module);
}
