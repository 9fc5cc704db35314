#include "abic/nuclear/adjusted_covariance.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/core/linalg.h"
#include "abic/core/memory.h"
#include "abic/core/text.h"
#include "abic/covariance/nearest_correlation.h"
#include "abic/covariance/prior_product.h"
#include "abic/covariance/repair.h"
#include "abic/nuclear/labels.h"

namespace abic::nuclear {
namespace {

using Eigen::indexing::all;

// A smaller correlation is far below the rounding of the others, and would only lengthen the file.
constexpr double NEGLIGIBLE_CORRELATION = 1e-10;
// A target's sd is noted if it changes by more than this share.
constexpr double NOTED_CHANGE = 0.01;

std::string plain_name(std::string_view name) {
  std::string plain = lower_case(name);
  std::erase_if(plain, [](char letter) { return letter == '-' || letter == '_' || letter == ' '; });
  return plain;
}

std::set<Nuclide> nuclides_named(const std::vector<std::string>& names,
                                 const std::set<Nuclide>& known) {
  std::set<Nuclide> chosen;
  for (const std::string& name : names) {
    bool is_known = false;
    std::vector<std::string> choices;
    for (const Nuclide& nuclide : known) {
      choices.push_back(nuclide_name(nuclide));
      const std::string plain = plain_name(name);
      const bool is_zaid = nuclide.isomer == 0 && plain == std::to_string(nuclide.zaid);
      if (plain != "all" && plain != plain_name(choices.back()) && !is_zaid) continue;
      chosen.insert(nuclide);
      is_known = true;
    }
    if (is_known) continue;
    throw InputError("has no nuclide \"{}\"; give all, or some of {}", name, some_of(choices, 30));
  }
  return chosen;
}

// The reactions that an import takes from a tape as they stand. It drops sums and the mean cosine,
// and of a whole and its part it keeps the whole, which here stands only for the other parts.
std::set<Reaction> readable(std::set<Reaction> reactions, const Lumps& lumps) {
  constexpr int LAST_SPECTRUM = 1999;
  std::set<Reaction> dropped;
  for (const auto& [nuclide, number] : reactions) {
    if (const auto whole = parent_of(number)) dropped.insert({nuclide, *whole});
    if (number == mt::NU_TOTAL) dropped.insert({nuclide, mt::NU_DELAYED});
    if (is_sum(number) || number == mt::MEAN_COSINE || number % 1000 <= 0 ||
        number > LAST_SPECTRUM) {
      dropped.insert({nuclide, number});
    }
  }
  for (const auto& [member, lump] : lumps) {
    if (const auto whole = parent_of(member.mt)) dropped.insert({member.nuclide, *whole});
  }
  std::erase_if(reactions, [&](const Reaction& reaction) { return dropped.contains(reaction); });
  return reactions;
}

// M' among the chosen parameters, and then a row and a column of zeros.
Matrix chosen_part(const std::vector<Index>& chosen, const PosteriorFactors& posterior) {
  const Index count = std::ssize(chosen);
  Matrix part = Matrix::Zero(count + 1, count + 1);
  const auto position_of = [&](Index parameter) {
    return std::ranges::lower_bound(chosen, parameter) - chosen.begin();
  };
  posterior.prior->for_each_block([&](const covariance::PriorBlock& block) {
    const Index rows_end = position_of(block.row + block.values.rows());
    const Index first = position_of(block.column);
    const Index columns_end = position_of(block.column + block.values.cols());
    for (Index i = position_of(block.row); i < rows_end; ++i) {
      for (Index j = first; j < columns_end; ++j) {
        part(i, j) = part(j, i) = block.values(chosen[i] - block.row, chosen[j] - block.column);
      }
    }
  });
  const Matrix whitened = posterior.whitener * posterior.cross_covariance;
  const Matrix scattered = posterior.spread * posterior.cross_covariance;
  throw_if_stopped();
  part.topLeftCorner(count, count).noalias() -= whitened.transpose() * whitened;
  if (scattered.rows() > 0) {
    part.topLeftCorner(count, count).noalias() += scattered.transpose() * scattered;
  }
  for (Index i = 0; i < count; ++i) {
    for (Index j = 0; j < i; ++j) {
      const double least = NEGLIGIBLE_CORRELATION * std::sqrt(std::abs(part(i, i) * part(j, j)));
      part(j, i) = part(i, j) = std::abs(part(i, j)) < least ? 0 : part(i, j);
    }
  }
  return part;
}

// Whether an import will find the covariance possible, with room left for the file's rounding.
bool stays_possible(const Matrix& values) {
  throw_if_stopped();
  if (values.diagonal().minCoeff() < 0) return false;
  return covariance::is_possible((1 + covariance::STORED_ROUNDING / 2) * correlation_of(values));
}

// M may be indefinite within its own rounding, which shows more in the smaller variances of M'. To
// raise those a little changes less than the next adjustment's repair would.
void keep_possible(GroupCovariance& adjusted) {
  Matrix& values = adjusted.values;
  if (values.rows() > covariance::LARGEST_TESTED_SET || stays_possible(values)) return;
  const Vector variances = values.diagonal();
  for (const double rise : {1e-5, 1e-4, 1e-3}) {
    values.diagonal() = (1 + rise) * variances;
    if (!stays_possible(values)) continue;
    adjusted.notes.push_back(fmt::format(
        "the adjusted variances were raised by {:g}% of themselves, since the rounding of M would "
        "otherwise make the covariance indefinite",
        100 * rise));
    return;
  }
  values.diagonal() = variances;
  adjusted.notes.emplace_back(
      "the adjusted covariance is indefinite, as it is if M was used with repair = false; an "
      "adjustment that starts from it will repair it");
}

Vector target_sds(const AdjustedData& data, const std::vector<Index>& chosen, const Matrix& part,
                  const covariance::Prior& prior) {
  if (!data.target_sensitivity || data.target_names.empty()) {
    return Vector::Constant(std::ssize(data.target_names), std::nan(""));
  }
  Matrix others = *data.target_sensitivity;
  const Matrix own = others(all, chosen);
  others(all, chosen).setZero();
  const Matrix own_product = own * part.topLeftCorner(own.cols(), own.cols());
  const Vector variances =
      own_product.cwiseProduct(own).rowwise().sum() +
      covariance::times_prior(others, prior).cwiseProduct(others).rowwise().sum();
  return variances.cwiseSqrt();
}

void note_what_is_lost(const AdjustedData& data, const CovarianceChoice& choice,
                       GroupCovariance& adjusted) {
  if (!choice.left_out.empty()) {
    adjusted.notes.push_back(fmt::format(
        "the covariance leaves out {}, which an import would not read back as they are meant",
        some_of(choice.left_out, 5)));
  }
  if (std::ssize(choice.parameters) == data.shift.size()) return;
  Index worst = -1;
  double largest = NOTED_CHANGE;
  for (Index j = 0; j < data.target_sd.size(); ++j) {
    const double change = std::abs(adjusted.target_sd[j] / data.target_sd[j] - 1);
    if (change > largest) std::tie(largest, worst) = std::pair(change, j);
  }
  if (worst < 0) return;
  adjusted.notes.push_back(fmt::format(
      "the covariance lacks what was learnt of the other reactions, and their correlations with "
      "these; with it the sd of \"{}\" is {:.3g}%, and not {:.3g}%",
      data.target_names[worst], 100 * adjusted.target_sd[worst], 100 * data.target_sd[worst]));
}

}  // namespace

CovarianceChoice choose_nuclides(const AdjustedData& data, const std::vector<std::string>& names) {
  const covariance::LibraryRecord& library = data.library;
  std::set<Nuclide> known, have_prompt_nu;
  for (Index i = 0; i < std::ssize(library.mt); ++i) {
    if (library.mt[i] != mt::NU_PROMPT) continue;
    have_prompt_nu.insert({label_at(library.zaid, i), label_at(library.isomer, i)});
  }
  std::vector<Reaction> of_parameter;
  for (Index j = 0; j < data.shift.size(); ++j) {
    auto& [nuclide, number] = of_parameter.emplace_back(reaction_at(data.labels, j));
    if (number == mt::NU_TOTAL && have_prompt_nu.contains(nuclide)) number = mt::NU_PROMPT;
    known.insert(nuclide);
  }
  const std::set<Nuclide> chosen =
      with_place(data.place, [&] { return nuclides_named(names, known); });
  std::set<Reaction> reactions(of_parameter.begin(), of_parameter.end());
  std::erase_if(reactions, [&](const Reaction& other) { return !chosen.contains(other.nuclide); });
  const std::set<Reaction> kept = readable(reactions, lumps_of(library));
  if (kept.empty()) throw InputError::at(data.place, "has no reaction that a tape can hold");

  CovarianceChoice choice{{}, {kept.begin(), kept.end()}, {}, {}};
  for (const Reaction& reaction : reactions) {
    if (!kept.contains(reaction)) choice.left_out.push_back(reaction_name(reaction));
  }
  for (Index j = 0; j < data.shift.size(); ++j) {
    if (!kept.contains(of_parameter[j])) continue;
    choice.parameters.push_back(j);
    choice.reaction_of.push_back(std::ranges::lower_bound(choice.reactions, of_parameter[j]) -
                                 choice.reactions.begin());
  }
  return choice;
}

GroupCovariance adjusted_covariance(const AdjustedData& data, const CovarianceChoice& choice,
                                    const PosteriorFactors& posterior) {
  GroupCovariance adjusted;
  adjusted.boundaries = data.labels.group_boundaries;
  adjusted.reactions = choice.reactions;
  const Index groups = adjusted.groups(), rows = groups * std::ssize(choice.reactions);
  const Index count = std::ssize(choice.parameters);
  const Index copies = rows > covariance::LARGEST_TESTED_SET ? 2 : 4;
  require_memory(static_cast<double>(sizeof(double) * copies * rows * rows), "this covariance");
  const Matrix part = chosen_part(choice.parameters, posterior);
  if (!part.allFinite()) throw InputError::at(data.place, "is damaged: M' is not finite");

  // A reaction that had `missing_sd` is one parameter, which all its groups then repeat.
  std::vector<Index> sources(rows, count);
  Vector values = Vector::Constant(rows, std::nan(""));
  for (Index i = 0; i < count; ++i) {
    const Index parameter = choice.parameters[i], group = data.labels.group[parameter];
    const Index first = groups * choice.reaction_of[i] + std::max<Index>(group - 1, 0);
    std::fill_n(sources.begin() + first, group == 0 ? groups : 1, i);
    if (data.library.group_values.size() > 0) values[first] = data.library.group_values[parameter];
  }
  adjusted.values = part(sources, sources);
  for (Index a = 0; a < std::ssize(choice.reactions); ++a) {
    const Vector own = values.segment(a * groups, groups);
    if (own.allFinite()) adjusted.group_values[choice.reactions[a]] = own;
  }
  adjusted.lumps = lumps_of(data.library);
  adjusted.target_sd = target_sds(data, choice.parameters, part, *posterior.prior);
  keep_possible(adjusted);
  note_what_is_lost(data, choice, adjusted);
  return adjusted;
}

}  // namespace abic::nuclear
