#include "abic/io/results/study_document.h"

#include <fmt/format.h>

#include "abic/io/base/job_words.h"

namespace abic::io {
namespace {

using study::EnsembleResults;
using study::Estimate;
using study::Excess;
using study::Histogram;
using study::RowResults;
using study::ScanResults;

double part_of(const Estimate& estimate, double Estimate::*part) {
  return estimate.*part;
}

std::vector<double> part_of(const std::vector<Estimate>& estimates, double Estimate::*part) {
  std::vector<double> parts;
  for (const Estimate& estimate : estimates) parts.push_back(estimate.*part);
  return parts;
}

// Adds "<key>" and "<key>_se". `get` gives a row's Estimate, or one for each target.
template <class Rows, class Get>
void add_estimates(Columns<Rows>& columns, const std::string& key, const Get& get) {
  for (const auto& named :
       {std::pair(key, &Estimate::value), std::pair(key + "_se", &Estimate::standard_error)}) {
    columns.add(named.first,
                [&](const auto& row) { return part_of(std::invoke(get, row), named.second); });
  }
}

// `get` gives a row's Excess.
template <class Rows, class Get>
void add_excesses(Columns<Rows>& columns, const Get& get) {
  add_estimates(columns, "abic_above_best", [&](const auto& row) { return get(row).abic; });
  add_estimates(columns, "u_above_best", [&](const auto& row) { return get(row).u; });
  add_estimates(columns, "u_conditional_above_best",
                [&](const auto& row) { return get(row).u_conditional; });
}

Node row_columns(const std::vector<RowResults>& rows) {
  Columns columns(rows);
  columns.add("name", &RowResults::name).add("q", &RowResults::q);
  add_estimates(columns, "mean_abic", &RowResults::abic);
  columns.add("mean_theta", &RowResults::mean_theta).add("mean_error", &RowResults::mean_error);
  add_estimates(columns, "u", &RowResults::u);
  add_estimates(columns, "u_conditional", &RowResults::u_conditional);
  columns.add("coverage95", &RowResults::coverage95).add("failed", &RowResults::failed);
  add_excesses(columns, [](const RowResults& row) -> const Excess& { return row.above_best; });
  return std::move(columns).node();
}

auto member_columns(const EnsembleResults& ensemble) {
  Columns columns(positions(std::ssize(ensemble.members)));
  columns.add("name", [&](Index i) { return ensemble.members[i]; }).add("selected", [&](Index i) {
    return ensemble.selected[i];
  });
  add_excesses(columns, [&](Index i) -> const Excess& { return ensemble.above_best[i]; });
  return columns;
}

Node scan_columns(const std::vector<ScanResults>& scans) {
  return Columns(scans)
      .add("model", &ScanResults::model)
      .add("theta", &ScanResults::theta)
      .add("mean_abic", &ScanResults::mean_abic)
      .add("u", &ScanResults::u)
      .add("theta_of_lowest_abic", &ScanResults::theta_of_lowest_abic)
      .add("theta_of_lowest_u", &ScanResults::theta_of_lowest_u)
      .node();
}

Node fit_columns(const std::vector<study::FitSettings>& fits) {
  using Fit = study::FitSettings;
  return Columns(fits)
      .add("name", &Fit::name)
      .add("kind", [](const Fit& fit) { return word_for(fit.kind, MODEL_KIND_NAMES); })
      .add("theta_labels", &Fit::theta_labels)
      .add("starts", &Fit::starts)
      .node();
}

// Arrays whose first axes are `shape`, which has as many entries as there are histograms.
Document histogram_arrays(const std::vector<Histogram>& histograms, const Shape& shape) {
  constexpr Index BINS = HistogramAxis::BINS;
  const auto array = [&](Node::Type type, const Shape& own_axes) {
    Shape all_axes = shape;
    all_axes.insert(all_axes.end(), own_axes.begin(), own_axes.end());
    return Node(type, all_axes);
  };
  Node below = array(Node::Type::integer, {}), above = below;
  Node counts = array(Node::Type::integer, {BINS}), edges = array(Node::Type::number, {BINS + 1});
  for (Index i = 0; i < std::ssize(histograms); ++i) {
    const auto slots = histograms[i].counts.cast<std::int64_t>().eval();
    below.integers[i] = slots[0];
    above.integers[i] = slots[BINS + 1];
    std::ranges::copy(slots.segment(1, BINS), &counts.integers[i * BINS]);
    std::ranges::copy(histograms[i].axis.edges(), &edges.numbers[i * (BINS + 1)]);
  }
  return Document()
      .add("below", below)
      .add("above", above)
      .add("counts", counts)
      .add("edges", edges);
}

Document histogram_document(const study::StudyHistograms& histograms, Index targets) {
  std::vector<Histogram> errors, thetas;
  std::vector<Index> theta_rows;
  const Index rows = std::ssize(histograms.errors);
  for (Index row = 0; row < rows; ++row) {
    errors.insert(errors.end(), histograms.errors[row].begin(), histograms.errors[row].end());
    thetas.insert(thetas.end(), histograms.thetas[row].begin(), histograms.thetas[row].end());
    theta_rows.resize(thetas.size(), row);
  }
  return Document()
      .add("error", histogram_arrays(errors, {rows, targets}))
      .add("theta", histogram_arrays(thetas, {std::ssize(thetas)}).add("row", theta_rows));
}

// h5py finds models["a/b"] in nested groups, so a name stands as it is wherever that works.
std::string model_path(const std::vector<covariance::Model>& models, std::size_t position) {
  const std::string slashed = "/" + models[position].name + "/";
  bool is_usable =
      slashed.find("//") == std::string::npos && slashed.find("/./") == std::string::npos;
  for (const char* member : {"/theta/", "/abic/", "/error/"}) {
    is_usable = is_usable && slashed.find(member, 1) == std::string::npos;
  }
  return is_usable ? "models/" + models[position].name
                   : fmt::format("models_by_number/{}", position);
}

}  // namespace

Document document_of(const study::Results& results) {
  const study::StudyDesign& design = results.design;
  return Document()
      .add("problem", results.problem)
      .add("seed", design.seed)
      .add("sampling", word_for(design.sampling, SAMPLING_NAMES))
      .add("optimizer", word_for(design.optimizer, OPTIMIZER_NAMES))
      .add("truth", design.truth_name())
      .add("experiments", results.experiment_names.size())
      .add("target_names", results.target_names)
      .add("prior_variance", results.prior_variance)
      .add("reference_variance", results.reference_variance)
      .add("rows", row_columns(results.sampled.rows))
      .add("ensembles", Columns(results.sampled.ensembles)
                            .add("name", &EnsembleResults::name)
                            .add("members", member_columns))
      .add("scans", scan_columns(results.scans))
      .add("fits", fit_columns(results.fits))
      .add("experiment_names", results.experiment_names, Shown::in_file)
      .add("method_covariance", results.method_covariance, Shown::in_file)
      .add("method_correlation", results.method_correlation, Shown::in_file)
      .add("method_eigenvalues", results.method_eigenvalues, Shown::in_file)
      .add("histograms", histogram_document(results.histograms, std::ssize(results.target_names)),
           Shown::in_file);
}

std::vector<RecordField> kept_fields(const study::Study& study) {
  if (study.record_size() == 0) return {};
  const covariance::Projection& projection = study.setup().projection;
  std::vector<RecordField> fields = {{"samples/residual", projection.experiments()},
                                     {"samples/true_shift", projection.targets()}};
  for (std::size_t i = 0; i < study.models().size(); ++i) {
    const std::string path = model_path(study.models(), i);
    fields.push_back({path + "/theta", study.models()[i].q()});
    fields.push_back({path + "/abic", std::nullopt});
    fields.push_back({path + "/error", projection.targets()});
  }
  return fields;
}

}  // namespace abic::io
