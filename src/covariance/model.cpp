#include "abic/covariance/model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "abic/core/error.h"
#include "abic/core/linalg.h"
#include "abic/core/text.h"
#include "abic/covariance/checks.h"

namespace abic::covariance {
namespace {

Term term_of(const Matrix& matrix, const std::string& label) {
  if (matrix.isZero(0)) {
    throw InputError("the matrix {} is zero or absent, so there is nothing to scale; name another",
                     label);
  }
  if (matrix.isDiagonal(0)) return {Term::Shape::diagonal, matrix.diagonal().transpose(), label};
  return {Term::Shape::dense, matrix, label};
}

bool is_clear_cut(const Vector& eigenvalues, Index modes) {
  if (modes == 0 || modes == eigenvalues.size()) return true;
  const double last = eigenvalues[modes - 1];
  return last - eigenvalues[modes] > 1e-7 * last + 1e-12 * eigenvalues[0];
}

std::vector<Term> eigen_terms(const Spectrum& spectrum, const ModelSpec& spec) {
  if (spec.modes > spectrum.values.size()) {
    throw InputError("the rank {} is above the number of experiments, {}", spec.modes,
                     spectrum.values.size());
  }
  if (!is_clear_cut(spectrum.values, spec.modes)) {
    Index below = spec.modes, above = spec.modes;
    while (!is_clear_cut(spectrum.values, below)) --below;
    while (!is_clear_cut(spectrum.values, above)) ++above;
    throw InputError(
        "eigenvalues {} and {} of {} are tied at {:.6g}, so the rank {} is ambiguous; rank {} or "
        "rank {} works",
        spec.modes, spec.modes + 1, spec.matrices.front(), spectrum.values[spec.modes], spec.modes,
        below, above);
  }
  std::vector<Term> terms;
  for (Index k = 0; k < spec.modes; ++k) {
    terms.push_back(
        {Term::Shape::rank_one, spectrum.vectors.row(k), fmt::format("mode {}", k + 1)});
  }
  return terms;
}

std::vector<Term> diagonal_terms(const Responses& responses, bool by_group) {
  if (by_group && responses.experiment_groups.empty()) {
    throw InputError("by = \"group\" needs /experiment_groups in the problem");
  }
  const auto& labels = by_group ? responses.experiment_groups : responses.experiment_names;
  std::vector<Term> terms;
  std::map<std::string, std::size_t> term_of_label;
  for (Index i = 0; i < responses.experiments(); ++i) {
    const auto [entry, is_new] = term_of_label.emplace(labels[i], terms.size());
    // Its one entry of 1 makes a term both u u' and a diagonal, until a second joins it.
    if (is_new) {
      terms.push_back({Term::Shape::rank_one, Matrix::Zero(1, responses.experiments()), labels[i]});
    } else {
      terms[entry->second].shape = Term::Shape::diagonal;
    }
    terms[entry->second].values(0, i) = 1;
  }
  return terms;
}

// Checks and decomposes each matrix once, however many models use it.
class ModelMaker {
 public:
  explicit ModelMaker(const Responses& responses) : responses_(responses) {}

  Model make(const ModelSpec& spec) {
    Model model{spec.name, std::nullopt, {}};
    const std::string& name = spec.matrices.front();
    switch (spec.kind) {
      case ModelKind::fixed:
        model.fixed = spec.factor * matrix(name);
        break;
      case ModelKind::robust:
        model.fixed = matrix("Vm");
        model.is_robust = true;
        break;
      case ModelKind::scale: {
        Matrix term = matrix(name);
        term.diagonal().array() += spec.nugget ? *spec.nugget : spectrum(name).values[0];
        model.terms = {term_of(term, name)};
        break;
      }
      case ModelKind::eigen:
        model.terms = eigen_terms(spectrum(name), spec);
        break;
      case ModelKind::diagonal:
        model.terms = diagonal_terms(responses_, spec.by_group);
        break;
      case ModelKind::components:
        for (const std::string& part : spec.matrices) {
          model.terms.push_back(term_of(matrix(part), part));
        }
    }
    return model;
  }

 private:
  const Matrix& matrix(const std::string& name) {
    if (!matrices_.contains(name)) matrices_.emplace(name, named_matrix(responses_, name));
    return matrices_.at(name);
  }

  const Spectrum& spectrum(const std::string& name) {
    if (!spectra_.contains(name)) spectra_.emplace(name, spectrum_of(matrix(name)));
    return spectra_.at(name);
  }

  const Responses& responses_;
  std::map<std::string, Matrix> matrices_;
  std::map<std::string, Spectrum> spectra_;
};

}  // namespace

Matrix Term::dense() const {
  Matrix matrix = Matrix::Zero(values.cols(), values.cols());
  add_to(matrix, 1);
  return matrix;
}

Matrix Term::root() const {
  if (shape == Shape::rank_one) return values.transpose();
  return thin_root_of(dense());
}

void Term::add_to(Matrix& sum, double theta) const {
  if (theta == 0) return;
  if (shape == Shape::rank_one) {
    sum.noalias() += (theta * values.row(0).transpose()) * values.row(0);
  }
  if (shape == Shape::diagonal) sum.diagonal() += theta * values.row(0).transpose();
  if (shape == Shape::dense) sum += theta * values;
}

Vector Term::times(const Vector& vector) const {
  if (shape == Shape::rank_one) return values.row(0).dot(vector) * values.row(0);
  if (shape == Shape::diagonal) return values.row(0).transpose().cwiseProduct(vector);
  return values * vector;
}

double Term::trace_with(const Matrix& symmetric) const {
  if (shape == Shape::diagonal) return values.row(0).dot(symmetric.diagonal());
  if (shape == Shape::dense) return values.cwiseProduct(symmetric).sum();
  double trace = 0;
  for (Index i = 0; i < values.cols(); ++i) {
    if (values(0, i) != 0) trace += values(0, i) * symmetric.row(i).dot(values.row(0));
  }
  return trace;
}

void Model::add_to(Matrix& sum, const Vector& theta) const {
  if (fixed) sum += *fixed;
  for (Index k = 0; k < q(); ++k) terms[k].add_to(sum, theta[k]);
}

bool names_a_matrix(const Responses& responses, const std::string& name) {
  const std::string built_in = lower_case(name);
  return responses.matrices.contains(name) || built_in == "ve" || built_in == "i" ||
         (built_in == "vm" && responses.method_covariance);
}

Matrix named_matrix(const Responses& responses, const std::string& name) {
  const Index size = responses.experiments();
  // The built-in names are found in any letter case, unless the problem has a matrix so spelt.
  const std::string built_in = responses.matrices.contains(name) ? "" : lower_case(name);
  if (built_in == "i") return Matrix::Identity(size, size);
  if (built_in == "vm") return responses.method_covariance.value_or(Matrix::Zero(size, size));
  if (built_in != "ve" && !responses.matrices.contains(name)) {
    std::vector<std::string> names = {"Vm", "Ve", "I"};
    for (const auto& named : responses.matrices) names.push_back(named.first);
    throw InputError("the problem has no matrix \"{}\"; it has {}", name, fmt::join(names, ", "));
  }
  return with_place(fmt::format("the matrix \"{}\"", name), [&] {
    return without_negative_eigenvalues(built_in == "ve" ? responses.experiment_covariance
                                                         : responses.matrices.at(name));
  });
}

std::vector<Model> make_models(const std::vector<ModelSpec>& specs, const Responses& responses) {
  ModelMaker maker(responses);
  std::vector<Model> models;
  for (const ModelSpec& spec : specs) {
    // A model that no job states, such as a default one, follows from the problem.
    const std::string& source =
        spec.origin.place.empty() ? responses.origin.place : spec.origin.place;
    const std::string place =
        fmt::format("{}{}model \"{}\"", source, source.empty() ? "" : ": ", spec.name);
    models.push_back(with_place(place, [&] { return maker.make(spec); }));
    models.back().place = place;
  }
  return models;
}

}  // namespace abic::covariance
