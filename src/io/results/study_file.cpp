#include "abic/io/results/study_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "abic/io/jobs/covariance_job.h"

namespace abic::io {
namespace {

// As "<key>" and "<key>_se".
void put(Json& object, const std::string& key, const study::Estimate& estimate) {
  object[key] = estimate.value;
  object[key + "_se"] = estimate.standard_error;
}

void put(Json& object, const std::string& key, const std::vector<study::Estimate>& estimates) {
  for (const study::Estimate& estimate : estimates) {
    object[key].push_back(estimate.value);
    object[key + "_se"].push_back(estimate.standard_error);
  }
}

void put(Json& object, const study::Excess& excess) {
  put(object, "abic_above_best", excess.abic);
  put(object, "u_above_best", excess.u);
  put(object, "u_conditional_above_best", excess.u_conditional);
}

Json row_json(const study::RowResults& row) {
  Json object = {{"name", row.name}, {"q", row.q}};
  put(object, "mean_abic", row.abic);
  object["mean_theta"] = json_list(row.mean_theta);
  object["mean_error"] = json_list(row.mean_error);
  put(object, "u", row.u);
  put(object, "u_conditional", row.u_conditional);
  object["coverage95"] = json_list(row.coverage95);
  object["failed"] = row.failed;
  put(object, row.above_best);
  return object;
}

Json ensemble_json(const study::EnsembleResults& ensemble) {
  Json members = Json::array();
  for (std::size_t i = 0; i < ensemble.members.size(); ++i) {
    members.push_back({{"name", ensemble.members[i]}, {"selected", ensemble.selected[i]}});
    put(members.back(), ensemble.above_best[i]);
  }
  return {{"name", ensemble.name}, {"members", members}};
}

Json scan_json(const study::ScanResults& scan) {
  const auto lowest_theta = [&](const Vector& curve) {
    return scan.theta[std::ranges::min_element(curve) - curve.begin()];
  };
  Json lowest_u = Json::array();
  for (Index target = 0; target < scan.u.cols(); ++target) {
    lowest_u.push_back(lowest_theta(scan.u.col(target)));
  }
  return {{"model", scan.model},
          {"theta", json_list(scan.theta)},
          {"mean_abic", json_list(scan.mean_abic)},
          {"u", json_rows(scan.u)},
          {"theta_of_lowest_abic", lowest_theta(scan.mean_abic)},
          {"theta_of_lowest_u", lowest_u}};
}

Json model_json(const covariance::Model& model, const covariance::ModelSpec& spec, Index starts) {
  std::vector<std::string> labels;
  for (const covariance::Term& term : model.terms) labels.push_back(term.label);
  return {{"name", model.name},
          {"kind", MODEL_KIND_NAMES[static_cast<int>(spec.kind)]},
          {"theta_labels", labels},
          {"starts", starts}};
}

// The first slot is "below" and the last "above". For θ the first counts the zeros.
void write_histograms(const Hdf5Group& group, Shape shape,
                      const std::vector<study::Histogram>& all) {
  Matrix edges(all.size(), HistogramAxis::BINS + 1), counts(all.size(), HistogramAxis::SLOTS);
  for (Index i = 0; i < edges.rows(); ++i) {
    edges.row(i) = all[i].axis.edges();
    counts.row(i) = all[i].counts;
  }
  const auto write_counts = [&](const char* name, Index first, Index size) {
    using Counts = Eigen::Matrix<std::int64_t, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    group.write(name, shape, Counts(counts.middleCols(first, size).cast<std::int64_t>()).data());
  };
  write_counts("below", 0, 1);
  write_counts("above", HistogramAxis::SLOTS - 1, 1);
  shape.push_back(HistogramAxis::BINS);
  write_counts("counts", 1, HistogramAxis::BINS);
  ++shape.back();
  group.write("edges", shape, edges.data());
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

Json study_json(const study::Study& study, const std::vector<study::ScanResults>& scans,
                const runner::Tally& tally, std::int64_t samples) {
  const study::StudyDesign& design = study.setup().design;
  const covariance::Projection& projection = study.setup().projection;
  Json json = {{"seed", design.seed},
               {"sampling", SAMPLING_NAMES[static_cast<int>(design.sampling)]},
               {"optimizer", OPTIMIZER_NAMES[static_cast<int>(design.optimizer)]},
               {"truth", design.truth_name()},
               {"experiments", projection.experiments()},
               {"target_names", projection.responses.target_names},
               {"prior_variance", json_list(projection.prior_variance())},
               {"reference_variance", json_list(study.ideal().variance())}};
  for (const char* list : {"rows", "ensembles", "scans", "fits"}) json[list] = Json::array();
  const study::StudyResults results = study.statistics().results(tally, samples);
  for (const study::RowResults& row : results.rows) json["rows"].push_back(row_json(row));
  for (const study::EnsembleResults& ensemble : results.ensembles) {
    json["ensembles"].push_back(ensemble_json(ensemble));
  }
  for (const study::ScanResults& scan : scans) json["scans"].push_back(scan_json(scan));
  const std::vector<Index> starts = study.start_counts();
  for (std::size_t i = 0; i < starts.size(); ++i) {
    json["fits"].push_back(model_json(study.models()[i], design.models[i], starts[i]));
  }
  return json;
}

void write_study_details(const Hdf5Group& file, const study::Study& study,
                         const runner::Tally& tally) {
  const Matrix& truth = study.setup().true_method_covariance;
  const covariance::Responses& responses = study.setup().projection.responses;
  file.write("experiment_names", responses.experiment_names);
  file.write("method_covariance", truth);
  file.write("method_correlation", correlation_of(truth));
  file.write("method_eigenvalues", eigenvalues_of(truth));

  const study::StudyHistograms histograms = study.statistics().histograms(tally);
  std::vector<study::Histogram> errors, thetas;
  std::vector<std::int64_t> theta_rows;
  for (std::size_t row = 0; row < histograms.errors.size(); ++row) {
    errors.insert(errors.end(), histograms.errors[row].begin(), histograms.errors[row].end());
    thetas.insert(thetas.end(), histograms.thetas[row].begin(), histograms.thetas[row].end());
    theta_rows.resize(thetas.size(), static_cast<std::int64_t>(row));
  }
  write_histograms(file.create_group("histograms/error"),
                   {std::ssize(histograms.errors), responses.targets()}, errors);
  write_histograms(file.create_group("histograms/theta"), {std::ssize(thetas)}, thetas);
  file.write("histograms/theta/row", theta_rows);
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

RunIdentity identity_of(const study::StudySetup& setup) {
  const study::StudyDesign& design = setup.design;
  const covariance::Responses& responses = setup.projection.responses;
  RunIdentity identity;
  identity.covariances = {{"problem", setup.projection.joint},
                          {"problem: its Ve differs", responses.experiment_covariance},
                          {"problem: its Vm differs", covariance::named_matrix(responses, "Vm")}};
  const auto depend_on = [&](const std::string& name) {
    if (!responses.matrices.contains(name)) return;
    identity.covariances[fmt::format("problem: its matrix {} differs", name)] =
        responses.matrices.at(name);
  };
  std::string models;
  for (const covariance::ModelSpec& spec : design.models) {
    models += spec.description() + "\n";
    std::ranges::for_each(spec.matrices, depend_on);
    if (spec.by_group) {
      identity.texts["problem: its groups differ"] = fmt::format("{}", responses.experiment_groups);
    }
    // The fit itself may round differently on another CPU.
    if (spec.name == design.truth && responses.residual) {
      identity.texts["problem: its residual differs"] = json_list(*responses.residual).dump();
    }
  }
  for (const covariance::EnsembleSpec& ensemble : design.ensembles) {
    models += fmt::format("{:?}: ensemble of {}\n", ensemble.name,
                          fmt::join(covariance::positions_of(ensemble, design.models), " "));
  }
  depend_on(design.truth_name());
  identity.texts.insert(
      {{"job: its models differ", models},
       {"job: its truth differs", design.truth_name()},
       {"seed", std::to_string(design.seed)},
       {"kind of sampling", std::string(SAMPLING_NAMES[static_cast<int>(design.sampling)])},
       {"optimizer", std::string(OPTIMIZER_NAMES[static_cast<int>(design.optimizer)])}});
  return identity;
}

}  // namespace abic::io
