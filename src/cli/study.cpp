#include "abic/study/study.h"

#include "abic/cli/commands.h"
#include "abic/cli/monte_carlo.h"
#include "abic/cli/study_tables.h"
#include "abic/covariance/prior_spectrum.h"
#include "abic/io/covariance_job.h"
#include "abic/io/study_file.h"
#include "abic/runner/share.h"
#include "abic/study/scan.h"

namespace abic {
namespace {

CovarianceJob job_with_options(const TomlValue& file, const Arguments& arguments) {
  CovarianceJob job = read_covariance_job(file);
  StudyDesign& design = job.design;
  if (design.models.empty()) throw file.error("has no [[model]]");
  apply_sampling_options(arguments, job.goal, design.seed);
  if (const auto problem = arguments.text("problem")) job.problem = *problem;
  if (const auto optimizer = arguments.choice("optimizer", OPTIMIZER_NAMES)) {
    design.optimizer = static_cast<Optimizer>(*optimizer);
  }
  if (const auto sampling = arguments.choice("sampling", SAMPLING_NAMES)) {
    design.sampling = static_cast<Sampling>(*sampling);
  }
  design.keeps_samples = arguments.has("keep-samples");
  if (design.keeps_samples && !arguments.has("output") && !arguments.has("dry-run")) {
    throw InputError("--keep-samples needs --output, where it keeps them");
  }
  // Going on without the option must not throw away the samples that the file has.
  if (arguments.has("output") && !arguments.has("overwrite")) {
    design.keeps_samples |= RunFile::keeps_samples(*arguments.text("output"));
  }
  return job;
}

StudySetup set_up(const CovarianceJob& job) {
  const Problem problem = load_problem(job);
  StudySetup setup{job.design, {}, {}, {}};
  with_problem_place(job, [&] {
    setup.projection = project(problem);
    setup.true_method_covariance = true_method_covariance(job.design, setup.projection);
    if (job.design.sampling == Sampling::full) setup.prior_loadings = prior_loadings(problem);
  });
  return setup;
}

void describe(const Study& study, const CovarianceJob& job, MonteCarloRun& run) {
  std::vector<ScanResults> scans;
  for (const Scan& scan : job.design.scans) {
    scans.push_back(with_place(scan.place, [&] {
      return run_scan(scan, study.models()[scan.model], study.setup().projection, study.ideal());
    }));
  }
  run.goal = job.goal;
  run.identity = identity_of(study.setup());
  run.kept_fields = kept_fields(study);
  run.inputs = {*job.problem};
  run.summarise = [&study, scans, problem = job.problem->string()](const Tally& tally,
                                                                   std::int64_t samples) {
    Json results = {{"problem", problem}};
    results.update(study_json(study, scans, tally, samples));
    return results;
  };
  run.write_details = [&study](const Hdf5Group& file, const Tally& tally) {
    write_study_details(file, study, tally);
  };
  run.print_tables = print_study_tables;
}

ExitStatus run_study(const Arguments& arguments, const Ranks& ranks) {
  prepare_for_signals(arguments);
  CovarianceJob job;
  StudySetup setup;
  MonteCarloRun run;
  ranks.on_root([&] {
    const TomlValue file = TomlValue::read(arguments.required_operand());
    run.job_text = file.source_text();
    job = job_with_options(file, arguments);
    setup = set_up(job);
  });
  share(ranks, setup);
  std::optional<Study> study;
  ranks.together([&] {
    study.emplace(setup);
    if (ranks.is_root()) describe(*study, job, run);
  });
  return run_monte_carlo(arguments, ranks, *study, run);
}

}  // namespace

Command study_command() {
  return {.name = "study",
          .summary = "Measure by Monte Carlo how well ABIC chooses a method covariance",
          .operand = "JOB",
          .options = monte_carlo_options(
              {{"problem", "P.h5", "the problem file, or \"synthetic\", in place of the job's"},
               {"optimizer", "auto|nlopt", "the SIMD solvers (default), or NLopt for every fit"},
               {"sampling", "projected|full", "draw the responses (default), or all parameters"},
               {"keep-samples", "", "store every sample and its fits in the output"}}),
          .example = "mpirun abic study jobs/paper.toml --samples 1e6 --output paper.h5",
          .run_on_ranks = run_study};
}

}  // namespace abic
