#include "abic/average/first_results.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "abic/average/blocks.h"
#include "abic/core/error.h"
#include "abic/core/interruption.h"
#include "abic/core/text.h"

namespace abic::average {
namespace {

// A correlation this many standard errors from zero is no chance, even among thousands of pairs.
constexpr double SIGNIFICANT = 5;
// A checksum takes so many bits of a mean, which the order of a sum or its bins do not change.
constexpr int CHECKED_BITS = 24;
constexpr std::uint64_t CHECKSUM_PRIME = 0x100000001b3;

bool share_data(const std::vector<std::string>& checksums, const std::vector<std::string>& others) {
  return std::ranges::find_first_of(checksums, others) != checksums.end();
}

// As the pion's and the kaon's of one ensemble do.
bool serve_the_same_points(const FirstResult& one, const FirstResult& other) {
  return !one.points.empty() && one.points == other.points;
}

// One influence on those observables of a result that the job takes.
struct Noise {
  Index result = 0;
  const Influence* influence = nullptr;
  Matrix values;
  // The same rows, with the length one.
  Matrix directions = {};
};

class JointCovariance {
 public:
  JointCovariance(const FirstResults& results, const std::vector<Reference>& references)
      : results_(results),
        positions_(results.all.size()),
        covariance_(Matrix::Zero(std::ssize(references), std::ssize(references))) {
    std::vector<std::vector<Index>> observables(results.all.size());
    for (Index i = 0; i < std::ssize(references); ++i) {
      positions_[references[i].result].push_back(i);
      observables[references[i].result].push_back(references[i].observable);
    }
    for (Index result = 0; result < std::ssize(observables); ++result) {
      if (!observables[result].empty()) add_result(result, observables[result]);
    }
  }

  Matrix with_shared_noise(std::vector<std::string>& notes) && {
    const auto are_linked = [&](Index i, Index j) { return are_the_same(noises_[i], noises_[j]); };
    std::vector<std::string> shared_inputs;
    for (const std::vector<Index>& block : linked_blocks(std::ssize(noises_), are_linked)) {
      if (block.size() == 1) continue;
      add_block(block);
      const Influence& shared = *noises_[block.front()].influence;
      if (!shared.is_of_samples()) shared_inputs.push_back(shared.source);
    }
    if (!shared_inputs.empty()) {
      notes.push_back(fmt::format(
          "Some results are correlated because each has {}. If those are separate measurements, "
          "give them different names.",
          some_of(shared_inputs, 3)));
    }
    review_samples(notes);
    return std::move(covariance_);
  }

 private:
  void add_result(Index result, const std::vector<Index>& observables) {
    const FirstResult& first = results_.all[result];
    const Matrix own = first.covariance(observables, observables);
    if (!own.allFinite()) {
      throw InputError::at(results_.place, "{} does not say how its observables are correlated",
                           first.name);
    }
    covariance_(positions_[result], positions_[result]) = own;
    used_.push_back(result);
    for (const Influence& influence : first.influences) {
      Noise noise = {result, &influence, influence.values(observables, Eigen::indexing::all)};
      noise.directions = noise.values;
      for (auto row : noise.directions.rowwise()) row.stableNormalize();
      noises_.push_back(std::move(noise));
    }
  }

  // By Fisher's z of the largest correlation.
  bool are_correlated(const Noise& one, const Noise& other) const {
    throw_if_stopped();
    const double largest =
        one.directions.lazyProduct(other.directions.transpose()).cwiseAbs().maxCoeff();
    const double factor = std::max(results_.all[one.result].covariance_factor,
                                   results_.all[other.result].covariance_factor);
    const double freedom = static_cast<double>(one.values.cols() - 3) / factor;
    return freedom > 0 && largest > std::tanh(SIGNIFICANT / std::sqrt(freedom));
  }

  bool are_the_same(const Noise& one, const Noise& other) const {
    if (one.result == other.result || one.values.cols() != other.values.cols()) return false;
    const bool has_same_name = one.influence->source == other.influence->source;
    if (!one.influence->is_of_samples()) return has_same_name;
    const FirstResult &first = results_.all[one.result], &second = results_.all[other.result];
    const auto has_one_ensemble = [](const FirstResult& result) {
      return std::ranges::count_if(result.influences, &Influence::is_of_samples) == 1;
    };
    const bool is_known = results_.same_samples.value_or(false) ||
                          serve_the_same_points(first, second) ||
                          share_data(first.checksums, second.checksums);
    if (is_known && (has_same_name || (has_one_ensemble(first) && has_one_ensemble(second)))) {
      return true;
    }
    return results_.same_samples.value_or(true) && are_correlated(one, other);
  }

  void add_block(const std::vector<Index>& block) {
    for (const Index i : block) {
      for (const Index j : block) {
        const Noise &one = noises_[i], &other = noises_[j];
        if (one.result == other.result) continue;
        covariance_(positions_[one.result], positions_[other.result]) +=
            one.values.lazyProduct(other.values.transpose());
        if (one.influence->is_of_samples()) linked_.emplace(one.result, other.result);
      }
    }
  }

  void review_samples(std::vector<std::string>& notes) const {
    std::set<Index> linked, doubtful;
    for (const Index i : used_) {
      for (const Index j : used_) {
        if (linked_.contains({i, j})) {
          linked.insert(i);
        } else if (i != j && is_doubtful(i, j)) {
          doubtful.insert(i);
        }
      }
    }
    const auto names_of = [&](const std::set<Index>& results) {
      std::vector<std::string> names;
      names.reserve(results.size());
      for (const Index result : results) names.push_back(results_.all[result].name);
      return some_of(names, 4);
    };
    if (!linked.empty()) {
      notes.push_back(fmt::format(
          "These results share their samples with another, and the correlation is allowed for: {}.",
          names_of(linked)));
    }
    if (doubtful.empty()) return;
    notes.push_back(fmt::format(
        "These results may share their samples with another, but are taken as independent: {}. "
        "Say which it is with same_samples = true or false.",
        names_of(doubtful)));
  }

  // Whether two results that were not linked may yet have the same samples. It throws if they have.
  bool is_doubtful(Index i, Index j) const {
    const FirstResult &one = results_.all[i], &other = results_.all[j];
    const bool have_samples = one.samples > 0 && other.samples > 0;
    const bool have_equal_size = have_samples && one.samples == other.samples;
    const bool are_together = serve_the_same_points(one, other);
    const bool lacks_influences = one.influences.empty() || other.influences.empty();
    const bool is_declared = are_together || results_.same_samples.value_or(false);
    if (share_data(one.checksums, other.checksums) ||
        (have_equal_size && is_declared && lacks_influences)) {
      const char* remedy = "take both observables from one job";
      if (have_samples) {
        remedy = have_equal_size ? "give the results files of this release, or Python's results "
                                   "themselves, since a dict lacks their influences"
                                 : "fit both with the same bin";
      }
      throw InputError::at(
          results_.place,
          "{} and {} come from the same data, but their correlation is not known; {}", one.name,
          other.name, remedy);
    }
    const bool is_unknown = one.checksums.empty() || other.checksums.empty();
    return !results_.same_samples &&
           (have_equal_size || is_unknown || (have_samples && are_together));
  }

  const FirstResults& results_;
  // For each result, the rows of its references.
  std::vector<std::vector<Index>> positions_;
  Matrix covariance_;
  std::vector<Index> used_;
  std::vector<Noise> noises_;
  // The pairs of results that were found to share samples.
  std::set<std::pair<Index, Index>> linked_;
};

}  // namespace

Index influence_size(const Ensemble& ensemble) {
  if (ensemble.given_as == Resampling::bootstrap) return ensemble.rows;
  return ensemble.has_samples ? ensemble.samples : 0;
}

std::vector<std::string> checksums_of(const Points& points, const Vector& means) {
  std::map<Index, std::uint64_t> sums;
  for (Index point = 0; point < points.size(); ++point) {
    if (!std::isnormal(means[point])) continue;
    int exponent = 0;
    const double digits = std::ldexp(std::frexp(means[point], &exponent), CHECKED_BITS);
    std::uint64_t& sum = sums[points.series_of(point)];
    sum = (sum + static_cast<std::uint64_t>(std::llround(digits))) * CHECKSUM_PRIME;
    sum = (sum + static_cast<std::uint64_t>(exponent)) * CHECKSUM_PRIME;
  }
  std::vector<std::string> texts;
  texts.reserve(sums.size());
  for (const auto& [series, sum] : sums) texts.push_back(fmt::format("{:016x}", sum));
  return texts;
}

double FirstResults::sd(Reference of) const {
  return std::sqrt(all[of.result].covariance(of.observable, of.observable));
}

Matrix FirstResults::covariance(const std::vector<Reference>& of,
                                std::vector<std::string>& notes) const {
  return JointCovariance(*this, of).with_shared_noise(notes);
}

void FirstResults::require_independent_of(const Observations& data,
                                          std::vector<std::string>& notes) const {
  if (all.empty()) return;
  const std::vector<std::string> checksums = checksums_of(data.points, data.mean);
  for (const FirstResult& result : all) {
    // The points that it gives have their correlations already.
    if (!result.points.empty()) continue;
    const bool has_equal_size =
        result.samples > 0 &&
        std::ranges::count(data.ensembles, result.samples, influence_size) > 0;
    if (share_data(result.checksums, checksums) || (has_equal_size && same_samples == true)) {
      throw InputError::at(place,
                           "{} was fitted to this job's own data, which would count twice or lose "
                           "their correlation; fit all the series at once",
                           result.name);
    }
    if (!has_equal_size || same_samples) continue;
    notes.push_back(fmt::format(
        "{} has as many samples as the data, but is taken as independent of them. If it is, set "
        "same_samples = false; if not, fit all the series at once.",
        result.name));
  }
}

}  // namespace abic::average
