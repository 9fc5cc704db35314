#include <fmt/format.h>

#include "abic/cli/commands.h"
#include "abic/cli/print.h"
#include "abic/cli/records.h"
#include "abic/io/results/average_results.h"
#include "abic/runner/share.h"

namespace abic::cli {
namespace {

constexpr std::size_t MOST_LISTED = 20;
constexpr std::size_t MOST_LISTED_OBSERVABLES = 3;

void print_averages(const io::Json& results) {
  std::vector<std::string> criteria = {results["criterion"]};
  for (const auto& entry : results["averages"].items()) {
    if (entry.key() != criteria.front()) criteria.push_back(entry.key());
  }
  PrintedTable table({"observable", "criterion", "average", "statistical", "systematic"}, 2);
  for (const std::string name : results["observables"]) {
    for (const std::string& criterion : criteria) {
      const io::Json& average = results["averages"][criterion][name];
      table.add_row({criterion == criteria.front() ? name : "", criterion,
                     with_uncertainty(average["mean"], average["total"]),
                     number_text(average["statistical"], "{:.2g}"),
                     number_text(average["systematic"], "{:.2g}")});
    }
  }
  table.print();
}

void print_heaviest(const io::Json& results) {
  const std::string criterion = results["criterion"];
  const io::Json& candidates = results["candidates"];
  Vector weights(candidates.size());
  for (Index i = 0; i < weights.size(); ++i) weights[i] = candidates[i]["weights"][criterion];
  std::vector<Index> listed = io::heaviest_candidates(weights);
  listed.resize(std::min(listed.size(), MOST_LISTED));
  std::vector<std::string> observables = results["observables"];
  observables.resize(std::min(observables.size(), MOST_LISTED_OBSERVABLES));

  std::vector<std::string> header = {"candidate", "weight", "k", "cut", "χ²", "dof", "p"};
  header.insert(header.end(), observables.begin(), observables.end());
  PrintedTable table(header);
  for (const Index i : listed) {
    const io::Json& fit = candidates[i];
    std::vector<std::string> cells = {fit["label"],
                                      number_text(weights[i], "{:.3f}"),
                                      fit["k"].dump(),
                                      fit["cut"].dump(),
                                      number_text(fit["chi2"], "{:.2f}"),
                                      number_text(fit["dof"], "{:g}"),
                                      number_text(fit["p_value"], "{:.2g}")};
    for (const std::string& name : observables) {
      const io::Json& estimate = fit["observables"][name];
      cells.push_back(with_uncertainty(estimate["mean"], estimate["sd"]));
    }
    table.add_row(std::move(cells));
  }
  print_line(fmt::format("{} of {} candidates, with {:.1f}% of the weight under {}:", listed.size(),
                         candidates.size(), 100 * weights(listed).sum(), criterion));
  table.print();
}

void print_failures(const io::Json& results) {
  PrintedTable table({"failed candidate", "cause"}, 2);
  std::size_t count = 0;
  for (const io::Json& fit : results["candidates"]) {
    if (fit.contains("failure") && count++ < MOST_LISTED) {
      table.add_row({fit["label"], fit["failure"]});
    }
  }
  if (count > MOST_LISTED) table.add_row({fmt::format("and {} more", count - MOST_LISTED)});
  table.print();
}

void print_function(const io::Json& results, const io::Json& function) {
  const std::string criterion = results["criterion"];
  const std::vector<std::string> variables = results["variables"];
  std::vector<std::string> header = variables;
  header.insert(header.end(), {"average", "statistical", "systematic"});
  PrintedTable table(header, 0);
  const io::Json& band = function[criterion];
  for (std::size_t i = 0; i < function["x"].size(); ++i) {
    std::vector<std::string> cells;
    for (const std::string& name : variables) {
      const io::Json& axis = cells.empty() ? function["x"] : function["other_variables"][name];
      cells.push_back(number_text(axis[i], "{:g}"));
    }
    cells.insert(cells.end(), {with_uncertainty(band["mean"][i], band["total"][i]),
                               number_text(band["statistical"][i], "{:.2g}"),
                               number_text(band["systematic"][i], "{:.2g}")});
    table.add_row(std::move(cells));
  }
  print_line(fmt::format("The function of {}, under {}:", function["series"].get<std::string>(),
                         criterion));
  table.print();
}

void print_tables(const io::Json& results) {
  print_averages(results);
  print_line();
  print_heaviest(results);
  if (results["failed"] != 0) {
    print_line();
    print_failures(results);
  }
  for (const io::Json& function : results.value("functions", io::Json::array())) {
    print_line();
    print_function(results, function);
  }
  if (!results["notes"].empty()) print_line();
  for (const std::string note : results["notes"]) print_line(note);
}

ExitStatus run(const Arguments& arguments, const runner::Ranks& ranks) {
  io::AverageJob job;
  std::optional<io::OutputFile> output;
  ranks.on_root([&] {
    job = io::read_average_job(arguments.required_operand(), arguments.has("output"));
    if (arguments.has("output")) output.emplace(arguments.output_request(job.log.files));
  });
  runner::share(ranks, job);
  const average::FitTable fits =
      average::fit_candidates(ranks, job.analysis, job.observations, job.grid);
  ranks.on_root([&] {
    io::Json results = io::average_results(job, job.finished ? job.finished->table : fits);
    if (output) {
      output->write([&](const io::Hdf5Group& file) {
        io::write_json(file, results);
        io::write_average_inputs(file, job);
      });
    }
    if (!job.names_grid) results.erase("functions");
    if (!arguments.has("json")) return print_tables(results);
    for (const std::string note : results["notes"]) print_note(note);
    print_json(results);
  });
  return ExitStatus::done;
}

}  // namespace

Command average_command() {
  return {.name = "average",
          .summary = "Average the fits of many models and ranges, by BAIC, BPIC and PPIC",
          .operand = "JOB",
          .options = {{"output", "R.h5", "write the results, the data and the averaged function"},
                      OVERWRITE_OPTION,
                      JSON_OPTION},
          .example = "abic average jobs/average/correlator.toml --output correlator.h5",
          .run_on_ranks = run};
}

}  // namespace abic::cli
