#include "abic/covariance/model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "abic/core/error.h"
#include "abic/core/linalg.h"
#include "abic/core/text.h"
#include "abic/covariance/checks.h"

namespace abic::covariance {
namespace {

const double UNKNOWN = std::nan("");

// The name of a built-in matrix in lower case, and else empty text. They are found in any letter
// case, unless the problem has a matrix so spelt.
std::string built_in_name(const Responses& responses, const std::string& name) {
  return responses.matrices.contains(name) ? "" : lower_case(name);
}

// What a matrix gives each target's own method error. Only I and the stated Vm extend to a target.
Vector target_variance_of(const Responses& responses, const std::string& name) {
  const Index t = responses.targets();
  const std::string built_in = built_in_name(responses, name);
  if (built_in == "i") return Vector::Ones(t);
  if (built_in != "vm") return Vector::Constant(t, UNKNOWN);
  // Where no experiment has a method error, a target that states none has none either.
  const bool is_zero = !responses.method_covariance || responses.method_covariance->is_zero();
  const Vector unstated = Vector::Constant(t, is_zero ? 0 : UNKNOWN);
  const Vector& sd = responses.target_method_sd;
  return sd.size() == 0 ? unstated : Vector(sd.array().isNaN().select(unstated, sd.cwiseAbs2()));
}

// Gives each target the variance of the group that it names. The others' is unknown.
void extend_groups(const Responses& responses, Model& model) {
  model.target_variance.setConstant(UNKNOWN);
  for (Term& term : model.terms) {
    term.target_variance.setZero(responses.targets());
    for (Index j = 0; j < std::ssize(responses.target_groups); ++j) {
      if (term.label.empty() || responses.target_groups[j] != term.label) continue;
      term.target_variance[j] = 1;
      model.target_variance[j] = 0;
    }
  }
}

Doubts doubts_of(const ModelSpec& spec, const Responses& responses) {
  if (spec.group_correlation && responses.experiment_groups.empty()) {
    throw InputError("\"group_correlation\" needs /experiment_groups in the problem");
  }
  Doubts doubts{{}, spec.group_correlation};
  for (const std::vector<std::string>& names : spec.prior_factors) {
    const bool is_rest = std::ranges::count(names, ALL_PARAMETERS, lower_case) > 0;
    const char* whole = spec.prior_factors.size() == 1 ? "M" : "the rest of M";
    doubts.factors.push_back(is_rest ? whole : fmt::format("M of {}", fmt::join(names, " + ")));
  }
  return doubts;
}

Term term_of(BlockDiagonal matrix, const std::string& label, Term::Shape shape) {
  if (matrix.is_zero()) {
    throw InputError("the matrix {} is zero or absent, so there is nothing to scale; name another",
                     label);
  }
  const Matrix diagonal = matrix.diagonal().transpose();
  if (matrix.is_diagonal()) return {Term::Shape::diagonal, diagonal, label};
  if (shape == Term::Shape::dense) return {shape, matrix.dense(), label};
  return {.shape = shape, .values = diagonal, .label = label, .blocks = std::move(matrix)};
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
  ModelMaker(const Responses& responses, Term::Shape shape)
      : responses_(responses), shape_(shape) {}

  Model make(const ModelSpec& spec) {
    Model model{spec.name, std::nullopt, {}};
    model.target_variance.setZero(responses_.targets());
    const std::string& name = spec.matrices.front();
    switch (spec.kind) {
      case ModelKind::fixed:
        model.fixed = spec.factor * matrix(name);
        if (spec.factor > 0)
          model.target_variance = spec.factor * target_variance_of(responses_, name);
        break;
      case ModelKind::robust:
        model.fixed = matrix("Vm");
        model.is_robust = true;
        break;
      case ModelKind::scale:
        model.terms = {scaled_term(name, spec.nugget ? *spec.nugget : spectrum(name).values[0])};
        break;
      case ModelKind::eigen:
        model.terms = eigen_terms(spectrum(name), spec);
        if (spec.modes > 0) model.target_variance.setConstant(UNKNOWN);
        break;
      case ModelKind::diagonal:
        model.terms = diagonal_terms(responses_, spec.by_group);
        model.target_variance.setConstant(UNKNOWN);
        if (spec.by_group) extend_groups(responses_, model);
        break;
      case ModelKind::components:
        for (const std::string& part : spec.matrices) model.terms.push_back(scaled_term(part, 0));
    }
    if (spec.plus) {
      model.fixed = model.fixed ? *model.fixed + matrix(*spec.plus) : matrix(*spec.plus);
      model.target_variance += target_variance_of(responses_, *spec.plus);
    }
    model.doubts = doubts_of(spec, responses_);
    return model;
  }

 private:
  Term scaled_term(const std::string& name, double nugget) {
    const Vector nuggets = Vector::Constant(responses_.experiments(), nugget);
    Term term = term_of(BlockDiagonal::sum(nuggets, {{1, matrix(name)}}), name, shape_);
    const bool is_identity = built_in_name(responses_, name) == "i" && nugget == 0;
    term.meaning = is_identity ? ThetaMeaning::sd : ThetaMeaning::factor;
    term.target_variance = target_variance_of(responses_, name).array() + nugget;
    return term;
  }

  const BlockDiagonal& matrix(const std::string& name) {
    if (!matrices_.contains(name)) matrices_.emplace(name, named_matrix(responses_, name));
    return matrices_.at(name);
  }

  const Spectrum& spectrum(const std::string& name) {
    if (!spectra_.contains(name)) spectra_.emplace(name, spectrum_of(matrix(name).dense()));
    return spectra_.at(name);
  }

  const Responses& responses_;
  Term::Shape shape_;
  std::map<std::string, BlockDiagonal> matrices_;
  std::map<std::string, Spectrum> spectra_;
};

}  // namespace

bool Term::is_diagonal() const {
  return shape == Shape::diagonal ||
         (shape == Shape::rank_one && (values.array() != 0).count() == 1);
}

Vector Term::diagonal() const {
  if (shape == Shape::dense) return values.diagonal();
  if (shape == Shape::rank_one) return values.row(0).cwiseAbs2();
  return values.row(0);
}

Term Term::among(const std::vector<Index>& used) const {
  if (shape == Shape::dense) return {shape, values(used, used), label, meaning, target_variance};
  Term part{shape, values(Eigen::indexing::all, used), label, meaning, target_variance};
  if (shape == Shape::blocks) part.blocks = blocks.among(used);
  return part;
}

Matrix Term::dense() const {
  Matrix matrix = Matrix::Zero(values.cols(), values.cols());
  add_to(matrix, 1);
  return matrix;
}

Matrix Term::square_root() const {
  if (shape == Shape::rank_one) return values.transpose();
  return thin_square_root_of(dense());
}

void Term::add_to(Matrix& sum, double theta) const {
  if (theta == 0) return;
  if (is_diagonal()) {
    sum.diagonal() += theta * diagonal();
    return;
  }
  if (shape == Shape::rank_one) {
    sum.noalias() += (theta * values.row(0).transpose()) * values.row(0);
  }
  if (shape == Shape::dense) sum += theta * values;
  if (shape == Shape::blocks) blocks.add_to(sum, theta);
}

Vector Term::times(const Vector& vector) const {
  if (shape == Shape::rank_one) return values.row(0).dot(vector) * values.row(0);
  if (shape == Shape::diagonal) return values.row(0).transpose().cwiseProduct(vector);
  if (shape == Shape::blocks) return blocks.times(vector);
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
  if (fixed) fixed->add_to(sum);
  for (Index k = 0; k < std::ssize(terms); ++k) terms[k].add_to(sum, theta[k]);
}

std::vector<std::string> Model::theta_labels() const {
  std::vector<std::string> labels(terms.size());
  std::ranges::transform(terms, labels.begin(), &Term::label);
  labels.insert(labels.end(), doubts.factors.begin(), doubts.factors.end());
  if (doubts.has_correlation) labels.emplace_back("Ve within groups");
  return labels;
}

std::vector<ThetaMeaning> Model::theta_meanings() const {
  std::vector<ThetaMeaning> meanings(q(), ThetaMeaning::factor);
  std::ranges::transform(terms, meanings.begin(), &Term::meaning);
  if (doubts.has_correlation) meanings.back() = ThetaMeaning::correlation;
  return meanings;
}

Vector Model::target_variance_at(const Vector& theta) const {
  Vector variance = target_variance;
  for (Index k = 0; k < std::ssize(terms); ++k) {
    if (terms[k].target_variance.size() > 0) variance += theta[k] * terms[k].target_variance;
  }
  return variance;
}

bool names_a_matrix(const Responses& responses, const std::string& name) {
  const std::string built_in = lower_case(name);
  return responses.matrices.contains(name) || built_in == "ve" || built_in == "i" ||
         (built_in == "vm" && responses.method_covariance);
}

BlockDiagonal named_matrix(const Responses& responses, const std::string& name) {
  const Index size = responses.experiments();
  const std::string built_in = built_in_name(responses, name);
  if (built_in == "i") return BlockDiagonal::of_diagonal(Vector::Ones(size));
  if (built_in == "vm") {
    return responses.method_covariance.value_or(BlockDiagonal::of_diagonal(Vector::Zero(size)));
  }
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

std::vector<Model> make_models(const std::vector<ModelSpec>& specs, const Responses& responses,
                               Term::Shape shape) {
  ModelMaker maker(responses, shape);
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
