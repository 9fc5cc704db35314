#include "abic/api/adjust.h"

#include <map>

#include "abic/io/base/document_forms.h"
#include "abic/io/base/output_file.h"
#include "abic/io/jobs/covariance_job.h"
#include "abic/io/results/adjustment_document.h"
#include "abic/io/store/adjusted_file.h"

namespace abic::api {
namespace {

void add_parameter_sds(AdjustResult& result) {
  adjust::add_parameter_sds(result.results);
  result.document = io::document_of(result.results);
}

io::Document inputs_document(const AdjustResult& result) {
  return io::inputs_document(result.input_files.with_checksums(), result.results);
}

// The right to write an adjustment's outputs.
class Claims {
 public:
  Claims(const AdjustOutputs& outputs, const std::vector<std::filesystem::path>& inputs) {
    if (const std::optional<Output>& file = outputs.file) {
      file_.emplace(io::OutputRequest{file->path, "adjust", file->overwrite, inputs});
    }
    if (!outputs.tables) return;
    io::make_folder(outputs.tables->path);
    for (const std::string& name : io::ADJUSTMENT_TABLES) {
      tables_.try_emplace(name, outputs.tables->path / (name + ".csv"), inputs);
      if (!outputs.tables->overwrite) tables_.at(name).require_vacant();
    }
  }

  void write(AdjustResult& result) const {
    if (!file_ && tables_.empty()) return;
    add_parameter_sds(result);
    if (file_) {
      file_->write([&](const io::Hdf5Group& file) {
        io::write_adjustment(file, result.document, result.results, result.job_text);
        io::write_document(file, inputs_document(result));
        io::write_library_record(file, result.results.provenance.library);
        io::write_target_sensitivity(file, result.target_sensitivity);
      });
    }
    for (const auto& [name, claim] : tables_) {
      claim.replace_with_text(io::adjustment_csv(name, result.document, result.results));
    }
  }

 private:
  std::optional<io::OutputFile> file_;
  std::map<std::string, io::OutputClaim> tables_;
};

}  // namespace

AdjustResult adjust(const io::JobValue& job, const AdjustOutputs& outputs, const Context& context) {
  AdjustResult result;
  context.run_on_root([&] {
    const io::CovarianceJob keys = io::read_covariance_job(job);
    const adjust::AdjustmentPlan plan = io::read_adjustment_plan(keys, job.find("adjust"));
    result.job_text = outputs.job_text ? *outputs.job_text : job.source_text();
    result.inputs = keys.inputs;
    const Claims claims(outputs, result.inputs);
    result.input_files = io::InputFiles(result.inputs);
    covariance::Problem problem = io::load_problem(keys, /*is_always_dense=*/false);
    const std::vector<adjust::Library> others = io::compared_libraries(keys);
    nuclear::PriorReview review = adjust::prepare(problem, keys.treatment, plan.selection);
    result.results = adjust::adjust(problem, plan, std::move(review));
    adjust::add_comparison(
        result.results, adjust::compare(io::problem_name(keys), problem.responses, result.results,
                                        others, plan, keys.treatment));
    result.document = io::document_of(result.results);
    if (!problem.labels.zaid.empty()) {
      result.target_sensitivity = problem.sensitivity.bottomRows(problem.responses.targets());
    }
    claims.write(result);
    context.note(result.results.notes);
  });
  return result;
}

void save(AdjustResult& result, const AdjustOutputs& outputs, const Context& context) {
  context.run_on_root([&] { Claims(outputs, result.inputs).write(result); });
}

io::Document stored_members(AdjustResult& result, const Context& context) {
  io::Document members;
  context.run_on_root([&] {
    add_parameter_sds(result);
    members = io::parameters_document(result.results).merge(inputs_document(result));
  });
  return members;
}

}  // namespace abic::api
