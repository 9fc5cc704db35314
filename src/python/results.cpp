#include "python/results.h"

#include <mutex>

#include "abic/api/adjust.h"
#include "abic/api/average.h"
#include "abic/api/closure.h"
#include "abic/api/export.h"
#include "abic/api/import.h"
#include "abic/api/study.h"
#include "abic/io/base/output_file.h"
#include "abic/io/base/text_file.h"
#include "abic/io/jobs/covariance_job.h"
#include "abic/io/results/adjustment_summary.h"
#include "abic/io/results/average_summary.h"
#include "abic/io/results/closure_document.h"
#include "abic/io/results/export_document.h"
#include "abic/io/results/import_document.h"
#include "abic/io/results/study_summary.h"
#include "abic/io/store/results_file.h"

namespace abic::python {
namespace {

SharedNode shared(io::Document document) {
  return std::make_shared<const io::Node>(std::move(document).node());
}

// The api's result stays, for save().
template <class Typed>
Result result_of(const std::string& command, const std::shared_ptr<Typed>& typed) {
  Result result;
  result.command = command;
  result.save = [typed](const api::Output& output, const api::Context& context) {
    context.run_on_root([&] { api::save(*typed, output); });
  };
  return result;
}

template <class Run>
Result result_of_run(const std::string& command, std::optional<Run> run) {
  if (!run) return {};
  const auto typed = std::make_shared<Run>(std::move(*run));
  Result result = result_of(command, typed);
  result.document = shared(api::document_of(*typed));
  result.inputs = typed->run.inputs;
  return result;
}

Result result_of_average(api::AverageResult average) {
  const auto typed = std::make_shared<api::AverageResult>(std::move(average));
  Result result = result_of("average", typed);
  result.document = SharedNode(typed, &typed->document.node());
  result.inputs = typed->inputs;
  return result;
}

Result result_of_import(api::ImportedProblem imported) {
  // The working folder may change before the problem is saved.
  for (std::filesystem::path& input : imported.inputs) input = absolute(input);
  const auto typed = std::make_shared<api::ImportedProblem>(std::move(imported));
  Result result = result_of("import", typed);
  result.document = SharedNode(typed, &typed->document.node());
  result.inputs = typed->inputs;
  result.problem = {io::SharedProblem(typed->results.problem)};
  return result;
}

Result result_of_adjust(api::AdjustResult adjusted) {
  // Computing the parameters' sds changes the api's result, so threads take turns.
  const auto typed = std::make_shared<api::AdjustResult>(std::move(adjusted));
  const auto turn = std::make_shared<std::mutex>();
  Result result{"adjust", shared(typed->document), "", typed->inputs};
  result.save = [typed, turn](const api::Output& output, const api::Context& context) {
    const std::lock_guard lock(*turn);
    api::save(*typed, {.file = output}, context);
  };
  result.compute_rest = [typed, turn](const api::Context& context) {
    const std::lock_guard lock(*turn);
    return api::stored_members(*typed, context);
  };
  return result;
}

// Only the root's has a meaning.
Result result_of_command(const std::string& command, const io::JobValue& job,
                         const api::RunOptions& options, const api::Context& context) {
  if (command == "study") return result_of_run(command, api::study(job, options, context));
  if (command == "closure") return result_of_run(command, api::closure(job, options, context));
  if (command == "average") return result_of_average(api::average(job, options.output, context));
  if (command == "export") {
    return {command, shared(api::export_data(job, options.output.value(), context)), ""};
  }
  if (command == "import") {
    return result_of_import(api::import_problem(job, options.output, context));
  }
  return result_of_adjust(
      api::adjust(job, {.file = options.output, .job_text = options.job_text}, context));
}

std::string text_in(const io::Hdf5File& file, const std::string& path) {
  if (!file.has(path)) return "";
  const std::vector<std::string> texts = file.dataset(path).read_strings();
  return texts.empty() ? "" : texts.front();
}

}  // namespace

std::optional<Result> run_command(const std::string& command, const io::JobValue& job,
                                  const api::RunOptions& options, const api::Context& context) {
  Result result = result_of_command(command, job, options, context);
  if (!context.ranks.is_root()) return std::nullopt;
  result.job_text = options.job_text ? *options.job_text : job.source_text();
  return result;
}

Result load(const std::filesystem::path& path) {
  io::require_readable(path);
  const io::Hdf5File file = io::Hdf5File::open(path);
  Result result;
  result.inputs = {absolute(path)};
  result.version = file.text_attribute("version").value_or("");
  if (!io::command_that_wrote(file) || file.has("target_sensitivity")) {
    result.command = "import";
    result.document = shared(io::read_import_document(path));
    result.job_text = text_in(file, "import/job");
    return result;
  }
  io::StoredResults stored = io::read_results(path);
  result.command = stored.command;
  result.document = shared(std::move(stored.document));
  result.job_text = text_in(file, "job");
  result.is_finished = stored.is_finished;
  return result;
}

void save_copy(const std::string& command, const std::filesystem::path& file,
               const api::Output& output, std::vector<std::filesystem::path> inputs) {
  inputs.push_back(file);
  const io::OutputFile copy({output.path, command, output.overwrite, inputs});
  // The commands never replace a run by another one unasked.
  if ((command == "study" || command == "closure") && !output.overwrite && copy.is_occupied()) {
    throw InputError::at(copy.name(),
                         "holds a run; choose another output, or replace it with overwrite=True");
  }
  copy.replace_with_copy(file);
}

std::string summary_of(const std::string& command, const io::View& document) {
  if (command == "study") return io::study_summary(document);
  if (command == "closure") return io::closure_summary(document);
  if (command == "average") return io::average_summary(document);
  if (command == "import") return io::import_summary(document);
  if (command == "export") return io::export_summary(document);
  return io::adjustment_summary(document);
}

}  // namespace abic::python
