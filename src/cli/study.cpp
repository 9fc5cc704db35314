#include "abic/study/study.h"

#include "abic/cli/commands.h"
#include "abic/cli/monte_carlo.h"
#include "abic/cli/study_tables.h"
#include "abic/covariance/prior_spectrum.h"
#include "abic/io/jobs/covariance_job.h"
#include "abic/io/results/study_file.h"
#include "abic/runner/share.h"
#include "abic/study/scan.h"

namespace abic::cli {
namespace {

io::CovarianceJob job_with_options(const io::JobValue& file, const Arguments& arguments) {
  io::CovarianceJob job = io::read_covariance_job(arguments.with_text("problem", file));
  study::StudyDesign& design = job.design;
  if (design.models.empty()) throw file.error("has no [[model]]");
  apply_sampling_options(arguments, job.goal, design.seed);

  if (const auto optimizer = arguments.choice("optimizer", io::OPTIMIZER_NAMES)) {
    design.optimizer = static_cast<covariance::Optimizer>(*optimizer);
  }
  if (const auto sampling = arguments.choice("sampling", io::SAMPLING_NAMES)) {
    design.sampling = static_cast<study::Sampling>(*sampling);
  }
  design.keeps_samples = arguments.has("keep-samples");
  if (design.keeps_samples && !arguments.has("output") && !arguments.has("dry-run")) {
    throw InputError("--keep-samples needs --output, where it keeps them");
  }
  // Going on without the option must not throw away the samples that the file has.
  if (arguments.has("output") && !arguments.has("overwrite")) {
    design.keeps_samples |= io::RunFile::keeps_samples(*arguments.text("output"));
  }
  return job;
}

study::StudySetup set_up(const io::CovarianceJob& job) {
  const covariance::Problem problem = io::load_problem(job);
  study::StudySetup setup{job.design, {}, {}, {}};
  with_default_place(problem.responses.origin.place, [&] {
    setup.projection = covariance::project(problem);
    setup.true_method_covariance = study::true_method_covariance(job.design, setup.projection);
    if (job.design.sampling == study::Sampling::full)
      setup.prior_loadings = covariance::prior_loadings(problem);
  });
  return setup;
}

void describe(const study::Study& study, const io::CovarianceJob& job, MonteCarloRun& run) {
  std::vector<study::ScanResults> scans;
  for (const study::Scan& scan : job.design.scans) {
    scans.push_back(with_place(scan.origin.place, [&] {
      const Index model = covariance::position_of(scan.model, job.design.models);
      return study::run_scan(scan, study.models()[model], study.setup().projection, study.ideal());
    }));
  }
  run.goal = job.goal;
  run.identity = io::identity_of(study.setup());
  run.kept_fields = io::kept_fields(study);
  run.inputs = job.inputs;
  run.summarise = [&study, scans, problem = io::problem_name(job)](const runner::Tally& tally,
                                                                   std::int64_t samples) {
    io::Json results = {{"problem", problem}};
    results.update(io::study_json(study, scans, tally, samples));
    return results;
  };
  run.write_details = [&study](const io::Hdf5Group& file, const runner::Tally& tally) {
    io::write_study_details(file, study, tally);
  };
  run.print_tables = print_study_tables;
}

ExitStatus run_study(const Arguments& arguments, const runner::Ranks& ranks) {
  prepare_for_signals(arguments);
  io::CovarianceJob job;
  study::StudySetup setup;
  MonteCarloRun run;
  ranks.on_root([&] {
    const io::JobValue file = io::JobValue::read(arguments.required_operand());
    run.job_text = file.source_text();
    job = job_with_options(file, arguments);
    setup = set_up(job);
  });
  runner::share(ranks, setup);
  std::optional<study::Study> study;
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

}  // namespace abic::cli
