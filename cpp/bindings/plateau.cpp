#include "plateau.hpp"

#include "bindings/common.hpp"

namespace pufast::bindings {
namespace {

/// The optimal thetas, and the three lines of results.
py::tuple fit_curves(const py::array& labeled, const py::array& unlabeled, const py::array& basis,
                     const py::array& mean, const py::array& precision, const py::array& top,
                     const py::array& start) {
  CurveFits fits;
  fits.bins = labeled.size(), fits.curves = top.size();
  fits.labeled = input<double>(labeled, {fits.bins}, "labeled");
  fits.unlabeled = input<double>(unlabeled, {fits.bins}, "unlabeled");
  fits.basis = input<double>(basis, {fits.bins, kCurveTerms}, "basis");
  fits.mean = input<double>(mean, {kCurveTerms}, "mean");
  fits.precision = input<double>(precision, {kCurveTerms, kCurveTerms}, "precision");
  fits.top = input<double>(top, {fits.curves}, "top");
  py::array_t<double> theta({fits.curves, Index{kCurveTerms}},
                            input<double>(start, {fits.curves, kCurveTerms}, "start"));
  py::array_t<double> results({Index{3}, fits.curves});
  fits.theta = theta.mutable_data(), fits.results = results.mutable_data();
  run(1, [&](const Context&, auto isa) { Plateau<isa>::fit(fits); });
  return py::make_tuple(theta, results);
}

}  // namespace

void bind_plateau(py::module_& module) { module.def("fit_curves", &fit_curves); }

}  // namespace pufast::bindings
