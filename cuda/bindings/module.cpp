#include <array>

#include "bindings/common.hpp"
#include "random.hpp"

namespace pufast::gpu::bindings {

DeviceArray::DeviceArray(py::handle array, const char* name) : name_(name) {
  const py::object found = py::getattr(array, "__cuda_array_interface__", py::none());
  if (found.is_none()) throw py::type_error(name_ + " must be an array on the GPU.");
  const auto interface = found.cast<py::dict>();
  const auto data = interface["data"].cast<py::tuple>();
  address_ = data[0].cast<std::uintptr_t>();
  read_only_ = data[1].cast<bool>();
  type_ = interface["typestr"].cast<std::string>();
  shape_ = interface["shape"].cast<std::vector<Index>>();
  if (interface.contains("strides") && !interface["strides"].is_none()) {
    strides_ = interface["strides"].cast<std::vector<Index>>();
    require(strides_.size() == shape_.size(), "An array must have a stride for each axis.");
  }
}

Index DeviceArray::size(std::size_t axis) const {
  if (axis >= shape_.size()) throw std::invalid_argument(name_ + " has too few dimensions.");
  return shape_[axis];
}

void* DeviceArray::contiguous(const char* type, Index item, std::initializer_list<Index> shape,
                              bool written) const {
  if (written && read_only_) throw std::invalid_argument(name_ + " must be writeable.");
  bool fits = type_ == type && shape_ == std::vector<Index>(shape) &&
              address_ % static_cast<std::uintptr_t>(item) == 0;
  Index stride = item;
  for (std::size_t axis = strides_.size(); fits && axis-- > 0; stride *= shape_[axis]) {
    fits = shape_[axis] == 1 || strides_[axis] == stride;
  }
  if (fits) return reinterpret_cast<void*>(address_);
  std::string wanted;
  for (Index size : shape) wanted += (wanted.empty() ? "" : ", ") + std::to_string(size);
  throw std::invalid_argument(name_ + " must be an aligned, contiguous " +
                              (type[1] == 'f' ? "float" : "int") + std::to_string(8 * item) +
                              " array of shape (" + wanted + ").");
}

Dense DeviceArray::dense() const {
  if (shape_.size() != 2 || shape_[1] < 1 || !(holds<float>() || holds<double>())) {
    throw std::invalid_argument(name_ + " must be a float32 or float64 matrix with a column.");
  }
  Dense x{
      reinterpret_cast<const void*>(address_), holds<float>(), shape_[0], shape_[1], shape_[1], 1};
  const Index item = x.single ? sizeof(float) : sizeof(double);
  bool aligned = address_ % static_cast<std::uintptr_t>(item) == 0;
  if (!strides_.empty()) {
    aligned = aligned && strides_[0] % item == 0 && strides_[1] % item == 0;
    x.row_step = strides_[0] / item;
    x.col_step = strides_[1] / item;
  }
  if (!aligned) throw std::invalid_argument(name_ + " must be aligned.");
  return x;
}

Lines lines_of(const py::tuple& arrays) {
  const DeviceArray values(arrays[0], "data"), starts(arrays[2], "indptr");
  Lines lines;
  lines.single = values.holds<float>();
  lines.stored = values.size(0);
  lines.count = starts.size(0) - 1;
  require(lines.count >= 0, "indptr must have an entry for each row, and one more.");
  lines.values = values.reals(lines.single, {lines.stored});
  lines.indices = DeviceArray(arrays[1], "indices").as<const std::int32_t>({lines.stored});
  lines.starts = starts.as<const Index>({lines.count + 1});
  return lines;
}

Call::Call(const py::tuple& where) {
  context_.device = where[0].cast<int>();
  context_.stream = reinterpret_cast<void*>(where[1].cast<std::uintptr_t>());
  context_.scratch = [this, allocate = py::object(where[2])](Index size) {
    size = std::max<Index>(size, 1);
    const py::object array = allocate(size);
    scratch_.append(array);
    return DeviceArray(array, "scratch").as<double>({size});
  };
  activate(context_.device);
}

/// `words` are the halves of PCG64's state and then of its increment.
void draw(const py::tuple& where, const std::array<std::uint64_t, 4>& words, py::handle out) {
  const DeviceArray result(out, "out");
  const Pcg64 generator{{words[0], words[1]}, {words[2], words[3]}};
  uniform(Call(where), generator, result.size(0), result.as<double>({result.size(0)}));
}

}  // namespace pufast::gpu::bindings

PYBIND11_MODULE(_cuda, module) {
  using namespace pufast::gpu;
  module.doc() = "The CUDA kernels of pufast. Private: use pufast.ops.";
  module.attr("architectures") = PUFAST_ARCHITECTURES;
  module.attr("toolkit_version") = toolkit_version();
  module.def("obstacle", &obstacle);
  module.def("uniform", &bindings::draw);
  bindings::bind_passes(module);
  bindings::bind_kernels(module);
}
