#include "abic/study/study.h"

#include <algorithm>

#include "abic/core/batch.h"
#include "abic/core/error.h"
#include "abic/study/filtered_row.h"
#include "abic/study/scan.h"

namespace abic::study {
namespace {

// No power of two, whose rows would all fall in the same sets of the cache.
constexpr std::int64_t LARGEST_BLOCK = 31 * BATCH_STEP;
// A block takes at most about 0.1 s, so that a stop is soon seen, and its batches 16 MB.
constexpr double BLOCK_CYCLES = 2e8;
constexpr double BLOCK_NUMBERS = 2e6;
// The histograms' ranges come from one block, or from fewer samples where that takes some seconds.
constexpr double RANGE_CYCLES = 1e10, FEWEST_RANGE_SAMPLES = 4;

// Writes the first samples of a batch as rows, and returns the room that is left.
std::span<double> record(const Matrix& batch, Index samples, std::span<double> room) {
  Eigen::Map<Matrix>(room.data(), samples, batch.rows()) = batch.leftCols(samples).transpose();
  return room.subspan(samples * batch.rows());
}

}  // namespace

Study::Study(const StudySetup& setup)
    : setup_(setup),
      models_(covariance::make_models(setup.design.models, setup.projection.responses)),
      rows_(setup.design.rows()),
      ideal_(covariance::joint_factor(setup.true_projection(), setup.true_method_covariance)),
      statistics_(models_, rows_, ideal_),
      fitter_(setup.projection, models_, setup.design.optimizer, covariance::Use::many_samples),
      sampler_(setup.design.sampling == Sampling::full ? Sampler::full(setup, ideal_)
                                                       : Sampler::projected(setup, ideal_)) {
  const covariance::Responses& responses = setup.projection.responses;
  const auto stated = [&] {
    return covariance::joint_factor(setup.projection, covariance::named_matrix(responses, "Vm"));
  };
  if (std::ranges::any_of(models_, &covariance::Model::is_robust)) {
    robust_.emplace(responses, stated());
  }
  if (setup.design.filter) stated_ = stated();
  block_size_ = choose_block_size();
}

double Study::cost() const {
  return fitter_.cost() + sampler_.cost() + (robust_ ? robust::sample_cost(*robust_) : 0) +
         (stated_ ? filtered_cost(setup_.projection.experiments()) : 0);
}

void Study::prepare() {
  const RandomStream stream{0, Purpose::pilot};
  fitter_.choose_starts(
      [&](Index width) { return Sampler::of_residuals(ideal_).draw(stream, 0, width).residual; });
  std::optional<Sampler> projected;
  if (setup_.design.sampling == Sampling::full) projected = Sampler::projected(setup_, ideal_);
  const Sampler& sampler = projected ? *projected : sampler_;
  Index starts = 1;
  for (const Index count : fitter_.start_counts()) starts = std::max(starts, count);
  const double affordable = RANGE_CYCLES / (cost() + static_cast<double>(starts) * fitter_.cost());
  const Index width = choose_block_size();
  const auto samples =
      static_cast<Index>(std::clamp(affordable, FEWEST_RANGE_SAMPLES, static_cast<double>(width)));
  statistics_.choose_ranges(fit(sampler.draw(stream, 0, width), samples, {0, Purpose::chain}, 0));
}

std::int64_t Study::choose_block_size() const {
  Index numbers = setup_.projection.experiments();
  for (const covariance::Model& model : models_)
    numbers += model.q() + 4 * setup_.projection.targets();
  // Each block pays for a whole tally, so a large tally calls for large blocks.
  const double room = std::max(BLOCK_NUMBERS, 4 * static_cast<double>(statistics_.tally_size()));
  const double most = std::min(BLOCK_CYCLES / cost(), room / static_cast<double>(numbers));
  std::int64_t size = LARGEST_BLOCK;
  while (size > BATCH_STEP && static_cast<double>(size) > most) size = (size - BATCH_STEP) / 2;
  return size;
}

std::size_t Study::record_size() const {
  if (!setup_.design.keeps_samples) return 0;
  const Index targets = setup_.projection.targets();
  Index size = setup_.projection.experiments() + targets;
  for (const covariance::Model& model : models_) size += model.q() + 1 + targets;
  return size;
}

FittedBlock Study::fit(Draws draws, Index samples, const RandomStream& stream,
                       std::int64_t first) const {
  FittedBlock block{samples, std::move(draws), {}, {}};
  block.ideal_shift = transform_batch(ideal_.gain(), block.draws.residual);
  const Matrix& residuals = block.draws.residual;
  std::vector<covariance::Fits> fits = fitter_.fit(residuals, samples);
  for (std::size_t m = 0; m < models_.size(); ++m) {
    if (!robust_ || !models_[m].is_robust) continue;
    fits[m] = robust::fit_samples(*robust_, residuals, samples, stream, first);
  }
  block.rows = covariance::fits_of_rows(rows_, std::move(fits));
  if (const std::optional<adjust::Chi2Filter>& filter = setup_.design.filter; filter && stated_) {
    block.rows.fits.back() = fit_filtered(*stated_, *filter, residuals, samples);
  }
  return block;
}

void Study::run_block(std::int64_t first, std::int64_t count, std::span<double> tally,
                      std::span<double> records) {
  const std::uint64_t seed = setup_.design.seed;
  const FittedBlock block =
      fit(sampler_.draw({seed}, first, batch_width(count)), count, {seed, Purpose::chain}, first);
  statistics_.add(block, tally);
  if (records.empty()) return;
  records = record(block.draws.residual, count, records);
  records = record(block.draws.true_shift, count, records);
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    if (!rows_[row].is_model()) continue;
    const covariance::Fits& fits = block.rows.fits[row];
    records = record(fits.theta, count, records);
    records = record(fits.abic, count, records);
    records = record(fits.shift - block.draws.true_shift, count, records);
  }
}

double Study::relative_error(const runner::Tally& tally, std::int64_t samples) const {
  double largest = 0;
  for (const RowResults& row : statistics_.results(tally, samples).rows) {
    for (const Estimate& u : row.u) {
      if (u.value > 0) largest = std::max(largest, u.standard_error / u.value);
    }
  }
  return largest;
}

Results Study::exact_results() const {
  const StudyDesign& design = setup_.design;
  const covariance::Projection& projection = setup_.projection;
  Results results;
  results.design = design;
  results.experiment_names = projection.responses.experiment_names;
  results.target_names = projection.responses.target_names;
  results.prior_variance = projection.prior_variance();
  results.reference_variance = ideal_.variance();
  results.method_covariance = setup_.true_method_covariance;
  results.method_correlation = correlation_of(results.method_covariance);
  results.method_eigenvalues = eigenvalues_of(results.method_covariance);
  for (const Scan& scan : design.scans) {
    const covariance::Model& model = models_[covariance::position_of(scan.model, design.models)];
    results.scans.push_back(
        with_place(scan.origin.place, [&] { return run_scan(scan, model, projection, ideal_); }));
  }
  return results;
}

Results Study::results(Results exact, const runner::Tally& tally, std::int64_t samples) const {
  const std::vector<Index> starts = fitter_.start_counts();
  for (std::size_t i = 0; i < models_.size(); ++i) {
    const covariance::ModelSpec& spec = setup_.design.models[i];
    exact.fits.push_back({spec.name, spec.kind, models_[i].theta_labels(), starts[i]});
  }
  exact.sampled = statistics_.results(tally, samples);
  exact.histograms = statistics_.histograms(tally);
  return exact;
}

}  // namespace abic::study
