// A covariance model is Vm(θ) = fixed + Σ θ_k B_k with θ ≥ 0. A kind only turns its keys into
// terms, and the solver follows from their shapes. A model may also doubt M and Ve: see doubts.h.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "abic/covariance/doubts.h"
#include "abic/covariance/problem.h"

namespace abic::covariance {

// How a θ is read. The root of a variance is an sd, or a factor on stated sds.
enum class ThetaMeaning { sd, factor, correlation };

// One term's matrix B_k.
struct Term {
  enum class Shape { rank_one, diagonal, dense, blocks };

  Shape shape = Shape::dense;
  // The whole of a dense B. For the other shapes it is one row: the u of u u', or the diagonal.
  Matrix values;
  // What θ_k is the size of: an experiment, a group, a matrix or an eigenvector.
  std::string label;
  ThetaMeaning meaning = ThetaMeaning::sd;
  // What a unit of θ_k adds to the variance of each target's own method error.
  Vector target_variance = {};
  // B, for the shape that stands for `dense` where the projection has the low-rank form.
  BlockDiagonal blocks = {};

  bool is_diagonal() const;
  Vector diagonal() const;
  // The term for only these experiments, in rising order.
  Term among(const std::vector<Index>& used) const;
  Matrix dense() const;
  // R with B = R R', and as few columns as B's rank.
  Matrix square_root() const;
  void add_to(Matrix& sum, double theta) const;
  Vector times(const Vector& vector) const;
  // tr(symmetric B).
  double trace_with(const Matrix& symmetric) const;
};

struct Model {
  std::string name;
  // The part of Vm that no θ scales.
  std::optional<BlockDiagonal> fixed;
  std::vector<Term> terms;
  // The model's place in messages, as in `job.toml:12: model "scale"`.
  std::string place = {};

  // The variance of each target's own method error at θ = 0; NaN where the model does not say.
  Vector target_variance = {};
  // Their θ come after those of the terms.
  Doubts doubts = {};
  // A robust model has the stated Vm as its fixed part, and adds errors that no θ stands for.
  bool is_robust = false;

  Index q() const { return std::ssize(terms) + doubts.size(); }
  std::vector<std::string> theta_labels() const;
  std::vector<ThetaMeaning> theta_meanings() const;
  // The variance of each target's own method error, which no experiment shares.
  Vector target_variance_at(const Vector& theta) const;
  // Adds Vm(θ) to `sum`.
  void add_to(Matrix& sum, const Vector& theta) const;
};

enum class ModelKind { fixed, scale, eigen, diagonal, components, robust };

// One [[model]] of a job, or one entry of its list of ranks. rows.h has its validate().
struct ModelSpec {
  std::string name;
  ModelKind kind = ModelKind::fixed;
  // Several only for `components`: "Vm", "Ve", "I", or the name of one of the problem's matrices.
  std::vector<std::string> matrices = {"Vm"};
  double factor = 1;
  // Added to the diagonal of a scaled matrix. Nothing stands for the matrix's largest eigenvalue.
  std::optional<double> nugget = 0.0;
  // The number of leading eigenvectors in a model of the kind `eigen`: the job key "rank".
  Index modes = 0;
  bool by_group = false;
  Origin origin = {};
  // The name of a matrix that the model adds to, and does not fit.
  std::optional<std::string> plus = {};
  // For each fitted factor on M, the names of the nuclides, reactions or parameters that it scales.
  std::vector<std::vector<std::string>> prior_factors = {};
  // Whether it fits a correlation of Ve within groups.
  bool group_correlation = false;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, kind, matrices, factor, nugget, modes, by_group, origin, plus, prior_factors,
            group_correlation);
  }
};

// Whether the name is one of the problem's matrices, Ve, I, or a Vm that the problem states.
bool names_a_matrix(const Responses& responses, const std::string& name);
// "Vm" is zero if the problem states none. Throws InputError if there is no such matrix, or if it
// is indefinite.
BlockDiagonal named_matrix(const Responses& responses, const std::string& name);

// Throws InputError, with the model's place, if a model makes no sense for these experiments.
// `shape` is that of the terms that are neither diagonal nor of rank one.
std::vector<Model> make_models(const std::vector<ModelSpec>& specs, const Responses& responses,
                               Term::Shape shape = Term::Shape::dense);

}  // namespace abic::covariance
