#include "abic/io/jobs/import_job.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "abic/core/names.h"
#include "abic/core/text.h"
#include "abic/io/base/number_table.h"
#include "abic/io/base/symmetric_matrix.h"
#include "abic/io/formats/benchmark_table.h"
#include "abic/io/formats/factor_table.h"
#include "abic/io/formats/nuclear_files.h"
#include "io/jobs/import_systems.h"

namespace abic::io {
namespace {

constexpr int LARGEST_ZAID = 999'999;
// With the digits that SCALE puts before it for a bound nuclide.
constexpr int LARGEST_SCALE_IDENTIFIER = 99'999'999;

// The rows or the columns of a table of numbers, or what they must match. Names may be absent.
struct Axis {
  Index size;
  const std::vector<std::string>& names;
  std::string_view kind;
};

// The positions of `wanted` along `given`, which must have these and no others: by name where both
// have names, and otherwise in order.
std::vector<Index> positions_along(const Axis& given, const Axis& wanted) {
  if (given.size != wanted.size) {
    throw InputError("has {} {}s of numbers, but there are {} {}", given.size, given.kind,
                     wanted.size, wanted.kind);
  }
  if (!wanted.names.empty() && !given.names.empty()) {
    return order_by_name(wanted.names, given.names, given.kind);
  }
  std::vector<Index> in_order(given.size);
  std::iota(in_order.begin(), in_order.end(), 0);
  return in_order;
}

class ImportJobReader {
 public:
  explicit ImportJobReader(const JobValue& job) : job_(job) {
    if (job.source_file()) result_.inputs.push_back(*job.source_file());
  }

  ImportJob read() && {
    std::vector<std::string_view> keys = {"experiments",           "experiment_correlation",
                                          "experiment_covariance", "method_correlation",
                                          "method_covariance",     "matrices"};
    const bool is_plain =
        !job_.find("covariances") && (job_.find("prior_covariance") || job_.find("sensitivity"));
    if (is_plain) {
      keys.insert(keys.end(), {"sensitivity", "target_sensitivity", "prior_covariance", "targets"});
    } else {
      keys.insert(keys.end(), {"targets", "covariances", "aliases", "missing_sd", "factors"});
    }
    job_.allow_keys(keys);

    nuclear::ImportSpec& spec = result_.spec;
    spec.place = job_.place();
    // Without experiments there are only the targets' uncertainties.
    if (is_plain || job_.find("experiments")) {
      const JobValue source = job_.at("experiments");
      const bool has_table = is_plain || !lists_files(source);
      rows_ =
          has_table ? read_benchmarks(input(source), spec.notes) : rows_of_files(source, result_);
      spec.experiments = read_experiments();
    }
    if (is_plain) {
      spec.data = read_plain_matrices();
    } else {
      spec.data = read_nuclear_data();
    }
    nuclear::validate(spec);
    return std::move(result_);
  }

 private:
  // The value itself. If it names a file, that becomes one of the inputs.
  JobValue input(const JobValue& value) {
    if (value.is_text()) result_.inputs.push_back(value.path());
    return value;
  }

  nuclear::StatedMatrix read_matrix(const JobValue& value, MatrixKind kind) {
    return read_experiment_matrix(input(value), kind, names_, result_.spec.notes);
  }

  nuclear::StatedErrors read_errors(const std::string& kind) {
    nuclear::StatedErrors errors;
    if (const auto value = job_.find(kind + "_covariance")) {
      errors.covariance = read_matrix(*value, MatrixKind::covariance);
    }
    if (const auto value = job_.find(kind + "_correlation")) {
      errors.correlation = read_matrix(*value, MatrixKind::correlation);
    }
    return errors;
  }

  nuclear::BenchmarkSet read_experiments() {
    nuclear::BenchmarkSet set;
    set.place = source_of(job_.at("experiments"));
    for (const BenchmarkRow& row : rows_) {
      set.benchmarks.push_back(row.benchmark);
      names_.push_back(row.benchmark.name);
    }
    // The matrices go by these names, and their size by this count.
    nuclear::validate(set);
    set.experiment = read_errors("experiment");
    set.method = read_errors("method");
    if (const auto table = job_.find("matrices")) {
      for (const auto& [name, value] : table->entries()) {
        set.matrices[name] = read_matrix(value, MatrixKind::covariance);
      }
    }
    return set;
  }

  nuclear::CovarianceSpec covariance_spec(const std::filesystem::path& path, const JobValue& item) {
    result_.inputs.push_back(path);
    const NuclearFormat* format = format_of(path);
    nuclear::CovarianceSpec spec{
        [path](const nuclear::BlockFilter& keeps) { return read_covariances(path, keeps); },
        format != nullptr && format->read_library != nullptr};
    if (const auto value = option_of(item, "absolute")) spec.is_absolute = value->boolean();
    if (const auto value = option_of(item, "isomer")) {
      spec.isomer = static_cast<int>(value->integer(0, 9));
    }
    return spec;
  }

  nuclear::Aliases read_aliases() const {
    nuclear::Aliases aliases;
    const auto table = job_.find("aliases");
    if (!table) return aliases;
    for (const auto& [key, value] : table->entries()) {
      const double zaid = parse_number(key).value_or(0);
      if (zaid < 1 || zaid > LARGEST_SCALE_IDENTIFIER || zaid != std::floor(zaid)) {
        throw value.error("must be a zaid, such as 6012");
      }
      aliases[static_cast<int>(zaid)] = static_cast<int>(value.integer(1, LARGEST_ZAID));
    }
    return aliases;
  }

  nuclear::NuclearData read_nuclear_data() {
    nuclear::NuclearData data;
    for (const BenchmarkRow& row : rows_) {
      data.experiments.push_back(system_in(row.system, row.benchmark.place, result_));
    }
    data.targets = read_targets(job_.items("targets"), result_);
    for (const JobValue& item : job_.at("covariances").items()) {
      const JobValue file = file_of(item, {"absolute", "isomer"});
      for (const auto& path :
           nuclear_files_named(file.path(), NuclearContent::covariances, result_.spec.notes)) {
        data.covariances.push_back(covariance_spec(path, item));
      }
    }
    data.aliases = read_aliases();
    if (const auto sd = job_.find("missing_sd")) data.missing_sd = sd->non_negative_number();
    if (const auto table = job_.find("factors")) data.factors = read_factors(input(*table));
    return data;
  }

  // A table of sensitivities with its columns in the order of M. It names the parameters if nothing
  // has yet.
  NumberTable read_sensitivity_table(const JobValue& source, nuclear::PlainMatrices& data) {
    NumberTable table = read_number_table(input(source));
    const std::vector<Index> columns = with_place(source_of(source), [&] {
      return positions_along(
          {table.values.cols(), table.column_names, "column"},
          {data.prior_covariance.rows(), data.parameter_names, "parameters in M"});
    });
    table.values = table.values(Eigen::indexing::all, columns).eval();
    if (data.parameter_names.empty()) data.parameter_names = table.column_names;
    return table;
  }

  // The key "targets" says more of some rows of g, by their names.
  std::vector<nuclear::TargetSpec> read_plain_targets(const std::vector<std::string>& names) const {
    std::vector<nuclear::TargetSpec> targets(names.size());
    for (std::size_t j = 0; j < names.size(); ++j) targets[j].name = names[j];
    std::set<std::string> described;
    for (const JobValue& item : job_.items("targets")) {
      item.allow_keys(TARGET_KEYS);
      const JobValue name = item.at("name");
      const auto target = std::ranges::find(targets, name.name(), &nuclear::TargetSpec::name);
      if (target == targets.end()) {
        throw name.error(
            fmt::format("must be a row of target_sensitivity: {}", some_of(names, 20)));
      }
      if (!described.insert(target->name).second) throw name.error("is given for two targets");
      read_target_keys(item, *target);
      target->system.place = item.place();
      if (const auto response = item.find("response"))
        target->system.state.response = response->name();
    }
    return targets;
  }

  nuclear::PlainMatrices read_plain_matrices() {
    nuclear::PlainMatrices data;
    NamedMatrix prior = read_symmetric_matrix(input(job_.at("prior_covariance")));
    data.prior_covariance = std::move(prior.values);
    data.parameter_names = std::move(prior.names);

    const NumberTable experiments = read_sensitivity_table(job_.at("sensitivity"), data);
    const std::vector<Index> rows = with_place(source_of(job_.at("sensitivity")), [&] {
      return positions_along({experiments.values.rows(), experiments.row_names, "row"},
                             {std::ssize(names_), names_, "experiments"});
    });
    NumberTable targets;
    targets.values.resize(0, experiments.values.cols());
    if (const auto source = job_.find("target_sensitivity")) {
      targets = read_sensitivity_table(*source, data);
    }
    const Index t = targets.values.rows();
    data.targets = read_plain_targets(
        targets.row_names.empty() ? covariance::numbered_names("target", t) : targets.row_names);
    for (const BenchmarkRow& row : rows_) data.responses.push_back(row.system.response);
    data.sensitivity.resize(std::ssize(rows) + t, targets.values.cols());
    data.sensitivity << experiments.values(rows, Eigen::indexing::all), targets.values;
    return data;
  }

  const JobValue& job_;
  std::vector<BenchmarkRow> rows_;
  // The experiments' names.
  std::vector<std::string> names_;
  ImportJob result_;
};

}  // namespace

ImportJob read_import_job(const JobValue& job) {
  return ImportJobReader(job).read();
}

}  // namespace abic::io
