#include "abic/nuclear/prior_factors.h"

#include <algorithm>
#include <map>

#include "abic/core/error.h"
#include "abic/core/text.h"
#include "abic/nuclear/reaction.h"

namespace abic::nuclear {
namespace {

// "U-235 MT 18", "u235 mt18" and "U_235 MT-18" are one name.
std::string spelling_of(const std::string& name) {
  std::string spelling = lower_case(name);
  std::erase_if(spelling,
                [](char letter) { return letter == ' ' || letter == '-' || letter == '_'; });
  return spelling;
}

class ParameterFinder {
 public:
  explicit ParameterFinder(const covariance::ParameterLabels& labels) : labels_(labels) {
    for (Index j = 0; j < std::ssize(labels.zaid); ++j) {
      const auto at = [j](const auto& label) {
        return label.empty() ? 0 : static_cast<int>(label[j]);
      };
      reactions_[{{at(labels.zaid), at(labels.isomer)}, at(labels.mt)}].push_back(j);
    }
  }

  std::vector<Index> named(const std::string& name) const {
    std::vector<Index> found;
    for (Index j = 0; j < std::ssize(labels_.names); ++j) {
      if (labels_.names[j] == name) found.push_back(j);
    }
    if (!found.empty()) return found;
    for (const auto& [reaction, parameters] : reactions_) {
      if (goes_by(reaction, spelling_of(name))) {
        found.insert(found.end(), parameters.begin(), parameters.end());
      }
    }
    if (!found.empty()) return found;
    throw InputError("\"{}\" is no nuclide, reaction or parameter of the problem, which has {}",
                     name, choices_for(spelling_of(name)));
  }

 private:
  static bool goes_by(const Reaction& reaction, const std::string& spelling) {
    const std::string nuclide = nuclide_name(reaction.nuclide);
    const std::vector<std::string> names = {
        nuclide, nuclide.substr(0, nuclide.find('-')), std::to_string(reaction.nuclide.zaid),
        reaction_name(reaction), fmt::format("{} MT {}", nuclide, reaction.mt)};
    return std::ranges::count(names, spelling, spelling_of) > 0;
  }

  // The reactions of the nuclide that the name begins with, or else the nuclides.
  std::string choices_for(const std::string& spelling) const {
    constexpr std::size_t SHOWN = 20;
    std::vector<std::string> nuclides, reactions;
    for (const auto& [reaction, parameters] : reactions_) {
      const std::string nuclide = nuclide_name(reaction.nuclide);
      if (nuclides.empty() || nuclides.back() != nuclide) nuclides.push_back(nuclide);
      if (spelling.starts_with(spelling_of(nuclide))) reactions.push_back(reaction_name(reaction));
    }
    if (!nuclides.empty()) return some_of(reactions.empty() ? nuclides : reactions, SHOWN);
    if (!labels_.names.empty()) return some_of(labels_.names, SHOWN);
    return "no labels, so only \"all\" can be scaled";
  }

  const covariance::ParameterLabels& labels_;
  std::map<Reaction, std::vector<Index>> reactions_;
};

// For each parameter its factor's number, or the number of factors if it has none.
std::vector<int> factor_numbers(const covariance::ModelSpec& model, const ParameterFinder& finder,
                                Index parameters) {
  const int none = static_cast<int>(model.prior_factors.size());
  std::vector<int> numbers(parameters, none);
  int rest = none;
  for (int k = 0; k < none; ++k) {
    const auto claim = [&](int& number, const std::string& name) {
      if (number != none && number != k) {
        throw InputError("\"{}\" shares parameters with the earlier factor on \"{}\"", name,
                         model.prior_factors[number].front());
      }
      number = k;
    };
    with_place(model.origin.of("prior_factors", k), [&] {
      for (const std::string& name : model.prior_factors[k]) {
        if (lower_case(name) == covariance::ALL_PARAMETERS) {
          claim(rest, name);
        } else {
          for (const Index j : finder.named(name)) claim(numbers[j], name);
        }
      }
    });
  }
  std::ranges::replace(numbers, none, rest);
  return numbers;
}

}  // namespace

void add_prior_parts(covariance::Projection& projection, const covariance::Problem& problem,
                     const std::vector<covariance::ModelSpec>& models) {
  for (const covariance::ModelSpec& model : models) {
    if (model.prior_factors.empty()) continue;
    const ParameterFinder finder(problem.labels);
    projection.prior_parts[model.name] =
        covariance::parts_of(problem, factor_numbers(model, finder, problem.parameters()));
  }
}

}  // namespace abic::nuclear
