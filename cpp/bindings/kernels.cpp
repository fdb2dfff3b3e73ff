#include "bindings/common.hpp"

namespace pufast::bindings {

void bind_kernels(py::module_&) {}

}  // namespace pufast::bindings
