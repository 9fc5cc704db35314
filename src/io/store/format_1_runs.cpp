#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "abic/core/error.h"
#include "abic/core/histogram.h"
#include "abic/io/base/document_forms.h"
#include "abic/io/base/job_words.h"
#include "abic/io/store/checksum.h"
#include "abic/io/store/format_1.h"

namespace abic::io::format_1 {
namespace {

// One attribute of a stored identity, and the value of today's identity that it stands for.
struct HashedText {
  std::string attribute;
  std::string text;
  std::string name;
};

std::vector<double> list_of(const View& numbers) {
  const Vector values = numbers.numbers();
  return {values.begin(), values.end()};
}

Index position_in(const Words& words, const View& word) {
  return std::ranges::find(words, word.text()) - words.begin();
}

std::string study_models_text(const View& values) {
  const Words kinds = {"fixed", "scale", "eigen", "diagonal", "components"};
  std::string text;
  for (const View& model : values["models"].items()) {
    const double nugget = model["nugget"].number();
    text += fmt::format("{:?}: kind {}, matrices {}, factor {}, nugget {}, rank {}, by group {}\n",
                        model["name"].text(), position_in(kinds, model["kind"]),
                        model["matrices"].texts(), model["factor"].number(),
                        std::isnan(nugget) ? -1 : nugget, model["rank"].integer(),
                        model["by_group"].integer() != 0);
  }
  for (const View& ensemble : values["ensembles"].items()) {
    text += fmt::format("{:?}: ensemble of {}\n", ensemble["name"].text(),
                        fmt::join(list_of(ensemble["members"]), " "));
  }
  return text;
}

std::vector<HashedText> study_texts(const View& values) {
  std::vector<HashedText> texts = {{"job: its models differ", study_models_text(values), "models"},
                                   {"job: its truth differs", values["truth"].text(), "truth"},
                                   {"seed", std::to_string(values["seed"].integer()), "seed"},
                                   {"kind of sampling", values["sampling"].text(), "sampling"},
                                   {"optimizer", values["optimizer"].text(), "optimizer"}};
  if (values.has("groups")) {
    const std::string groups = fmt::format("{}", values["groups"].texts());
    texts.push_back({"problem: its groups differ", groups, "groups"});
  }
  if (values.has("residual")) {
    texts.push_back({"problem: its residual differs", json_text(values["residual"]), "residual"});
  }
  return texts;
}

std::string closure_model_text(const View& model) {
  std::string text = fmt::format("model of probability {}: {} on {}\n",
                                 model["probability"].number(), model["formula"].text(),
                                 std::pair(list_of(model["x_min"]), list_of(model["x_max"])));
  for (const View& prior : model["priors"].items()) {
    text += fmt::format(" prior {} {} {}\n", prior["parameter"].text(), prior["mean"].number(),
                        prior["width"].number());
  }
  for (const View& variation : model["variations"].items()) {
    for (const std::string& formula : variation["formulas"].texts()) {
      text += fmt::format(" term {} {}\n", variation["term"].text(), formula);
    }
  }
  for (const View& named : model["observables"].items()) {
    text += fmt::format(" observable {} {}\n", named["name"].text(), named["formula"].text());
  }
  return text;
}

std::vector<HashedText> closure_texts(const View& values) {
  const View truth = values["truth"], observables = values["observables"];
  std::map<std::string, double> constants;
  for (const std::string& name : values["constants"].keys()) {
    constants[name] = values["constants"][name].number();
  }
  std::string job = fmt::format(
      "sizes {}\ntruth {} at {}\nnoise {} {} {}\nsubset {}\nsvd_cut {}\nconstants {}\n",
      list_of(values["sizes"]), truth["formula"].text(), fmt::join(list_of(truth["x"]), " "),
      truth["noise"].number(), truth["correlation"].number(), truth["floor"].number(),
      position_in({"perfect", "subspace"}, values["subset"]), values["svd_cut"].number(),
      constants);
  for (Index i = 0; i < observables.size(); ++i) {
    job += fmt::format("observable {} {} {}\n", observables[i]["name"].text(),
                       observables[i]["formula"].text(), truth["observables"][i].number());
  }
  for (const View& model : values["models"].items()) job += closure_model_text(model);
  return {{"job", job, "job"}, {"seed", std::to_string(values["seed"].integer()), "seed"}};
}

std::string dataset_of_covariance(const std::string& name) {
  if (name == "projection") return "problem";
  if (name == "experiment_covariance") return "problem: its Ve differs";
  if (name == "method_covariance") return "problem: its Vm differs";
  return fmt::format("problem: its matrix {} differs", name.substr(name.find('/') + 1));
}

// The upper end of each histogram.
Vector last_edges(const Hdf5Dataset& edges) {
  const Vector all = edges.read_vector();
  const Index each = HistogramAxis::BINS + 1;
  Vector last = all.head(all.size() / each * each).reshaped(each, all.size() / each).row(each - 1);
  if (!last.allFinite() || (last.array() <= 0).any()) {
    throw InputError::at(edges.place(), "is damaged");
  }
  return last;
}

double nearest_power_of_two(double value) {
  return std::exp2(std::round(std::log2(value)));
}

}  // namespace

std::optional<std::string> first_difference(const Hdf5Group& stored, const RunIdentity& identity) {
  const View values(identity.values);
  // Format 1 had only made-up truths.
  if (values.has("data")) return "data";
  const bool is_closure = values.has("sizes");
  for (const auto& [attribute, text, name] :
       is_closure ? closure_texts(values) : study_texts(values)) {
    if (stored.integer_attribute(attribute) != checksum_of(text)) return name;
  }
  // A setting that came later was at its default in format 1, and so is not among the values.
  const Words known = {"models",    "ensembles", "truth",      "seed",  "sampling",
                       "optimizer", "groups",    "residual",   "sizes", "subset",
                       "svd_cut",   "constants", "observables"};
  for (const std::string& name : values.keys()) {
    if (std::ranges::count(known, name) == 0) return name;
  }
  for (const auto& [name, matrix] : identity.covariances) {
    if (!has_covariance(stored, link_name(dataset_of_covariance(name)), matrix)) return name;
  }
  return std::nullopt;
}

bool is_block_size(const std::string& command, Index size) {
  constexpr std::array<Index, 5> OF_A_STUDY = {16, 48, 112, 240, 496};
  return command != "study" || std::ranges::count(OF_A_STUDY, size) > 0;
}

std::vector<double> histogram_ranges(const Hdf5Group& file) {
  if (!file.has("histograms")) return {};
  const Vector variance = file.dataset("reference_variance").read_vector();
  const Vector errors = last_edges(file.dataset("histograms/error/edges"));
  std::vector<double> ranges;
  // An error's range was ±6 times a power of two, in units of the reference standard deviation.
  for (Index i = 0; i < errors.size() && variance.size() > 0; ++i) {
    const double of_target = variance[i % variance.size()];
    const double unit = of_target > 0 ? std::sqrt(of_target) : 1;
    const double reach = 6 * nearest_power_of_two(errors[i] / unit / 6);
    ranges.insert(ranges.end(), {-reach, reach});
  }
  for (const double high : last_edges(file.dataset("histograms/theta/edges"))) {
    ranges.insert(ranges.end(), {0, nearest_power_of_two(high)});
  }
  return ranges;
}

}  // namespace abic::io::format_1
