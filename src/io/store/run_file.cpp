#include "abic/io/store/run_file.h"

#include <xxhash.h>

#include <bit>

#include "abic/core/error.h"

namespace abic::io {
namespace {

constexpr Index LARGEST_BLOCK = 1 << 16;

bool same_but_for_rounding(const Matrix& stored, const Matrix& present) {
  if (stored.rows() != present.rows() || stored.cols() != present.cols()) return false;
  const Vector deviation = present.diagonal().cwiseAbs().cwiseSqrt();
  const Matrix tolerance = 1e-11 * deviation * deviation.transpose();
  return ((stored - present).array().abs() <= tolerance.array()).all();
}

std::int64_t text_checksum(const std::string& text) {
  return static_cast<std::int64_t>(XXH3_64bits(text.data(), text.size()));
}

void require_identity(const Hdf5Group& stored, const RunIdentity& identity) {
  for (const auto& [name, matrix] : identity.covariances) {
    if (!stored.has(link_name(name)) ||
        !same_but_for_rounding(stored.dataset(link_name(name)).read_matrix(), matrix)) {
      throw InputError("was written with another {}", name);
    }
  }
  for (const auto& [name, text] : identity.texts) {
    if (stored.integer_attribute(name) != text_checksum(text)) {
      throw InputError("was written with another {}", name);
    }
  }
}

// The subtrees, and then the partial block.
Matrix tallies_of(const runner::RunState& state) {
  std::vector<runner::Tally> tallies = state.tree.subtrees();
  tallies.push_back(state.partial);
  Matrix matrix(tallies.size(), state.partial.size());
  for (Index row = 0; row < matrix.rows(); ++row) {
    std::copy(tallies[row].begin(), tallies[row].end(), matrix.row(row).begin());
  }
  return matrix;
}

std::int64_t state_checksum(const Matrix& tallies, std::int64_t samples) {
  return static_cast<std::int64_t>(checksum_of(std::span(tallies.data(), tallies.size()), samples));
}

runner::RunState read_state(const Hdf5Group& checkpoint, const RunLayout& layout) {
  const Matrix tallies = checkpoint.dataset("tallies").read_matrix();
  const std::int64_t samples = checkpoint.integer_attribute("samples").value_or(0);
  const std::int64_t blocks = samples / layout.block_size;
  if (checkpoint.integer_attribute("checksum") != state_checksum(tallies, samples)) {
    throw InputError("its checkpoint is damaged");
  }
  if (checkpoint.integer_attribute("block_size") != layout.block_size ||
      tallies.rows() != std::popcount(static_cast<std::uint64_t>(blocks)) + 1 ||
      static_cast<std::size_t>(tallies.cols()) != layout.tally_size) {
    throw InputError("its checkpoint has other blocks or sums than this build of abic uses");
  }
  std::vector<runner::Tally> subtrees;
  for (const auto& row : tallies.rowwise()) subtrees.emplace_back(row.begin(), row.end());
  runner::Tally partial = std::move(subtrees.back());
  subtrees.pop_back();
  return {runner::TallyTree(blocks, std::move(subtrees)), std::move(partial), samples};
}

std::int64_t stored_number(const std::filesystem::path& path, const std::string& name) {
  try {
    return Hdf5File::open(path).group("checkpoint").integer_attribute(name).value_or(0);
  } catch (const InputError&) {
    // RunFile's constructor says what is wrong with a file, if there is one.
    return 0;
  }
}

}  // namespace

RunFile::RunFile(const OutputRequest& request, RunLayout layout, std::int64_t samples)
    : output_(request), layout_(std::move(layout)) {
  if (request.overwrite || !output_.is_occupied()) return;
  reading_stored_run([&](const Hdf5File& file) { take_up(file, samples); });
}

RunFile::~RunFile() {
  std::error_code ignored;
  if (log_is_spare_) std::filesystem::remove(log_path(), ignored);
}

void RunFile::reading_stored_run(const std::function<void(const Hdf5File&)>& read) const {
  try {
    read(Hdf5File::open(output_.name()));
  } catch (const InputError& error) {
    const bool names_file = std::string_view(error.what()).starts_with(output_.name() + ":");
    throw InputError("{}{}; choose another output, or start again with --overwrite",
                     names_file ? "" : output_.name() + ": ", error.what());
  }
}

bool RunFile::keeps_samples(const std::filesystem::path& path) {
  return stored_number(path, "keeps_samples") == 1;
}

Index RunFile::block_size(const std::filesystem::path& path) {
  const Index size = stored_number(path, "block_size");
  return size > 0 && size <= LARGEST_BLOCK ? size : 0;
}

std::filesystem::path RunFile::log_path() const {
  return output_.path().string() + ".samples";
}

void RunFile::take_up(const Hdf5File& file, std::int64_t samples) {
  const Hdf5Group checkpoint = file.group("checkpoint");
  require_identity(checkpoint.group("identity"), layout_.identity);
  runner::RunState stored = read_state(checkpoint, layout_);
  if (stored.samples > samples) {
    throw InputError("holds {} samples, more than the {} asked for", stored.samples, samples);
  }
  saved_samples_ = stored.samples;
  const bool kept_samples = checkpoint.integer_attribute("keeps_samples") == 1;
  if (kept_samples && layout_.fields.empty()) throw InputError("holds kept samples");
  if (!kept_samples && !layout_.fields.empty()) {
    notes_.push_back(fmt::format(
        "{} kept none of its {} samples, so they are drawn again; until then it stays as it is",
        output_.name(), saved_samples_));
    return;
  }
  state_ = std::move(stored);
  was_finished_ = file.integer_attribute("finished") == 1;
  has_same_job_ = checkpoint.integer_attribute("job_checksum") == text_checksum(layout_.job_text);
  // A run that was killed as it finished leaves its side file behind.
  log_is_spare_ = kept_samples && was_finished_;
  stored_mark_ = {
      state_.tree.blocks() * layout_.block_size,
      static_cast<std::uint64_t>(checkpoint.integer_attribute("samples_checksum").value_or(0))};
  if (kept_samples && !was_finished_) {
    log_.emplace(log_path(), layout_.fields, layout_.block_size).resume(stored_mark_);
  }
  notes_.push_back(fmt::format("{} holds {} samples already", output_.name(), state_.samples));
  note_vector_target(checkpoint.text_attribute("vector_target").value_or(""));
}

void RunFile::note_vector_target(const std::string& stored) {
  if (stored == layout_.vector_target) return;
  notes_.push_back(
      fmt::format("they were drawn with {} and this run uses {}, so the last bits may differ "
                  "from those of an undisturbed run",
                  stored, layout_.vector_target));
  const bool is_listed = stored.find(layout_.vector_target) != std::string::npos;
  layout_.vector_target = is_listed ? stored : stored + ", " + layout_.vector_target;
}

void RunFile::begin() {
  if (layout_.fields.empty() || log_) return;
  log_.emplace(log_path(), layout_.fields, layout_.block_size);
  log_is_spare_ = true;
  if (!was_finished_) return log_->start();
  reading_stored_run([&](const Hdf5File& file) { log_->restore(file, stored_mark_); });
}

bool RunFile::save_checkpoint(const runner::RunState& state, const ResultWriter& write_results) {
  if (state.samples <= saved_samples_) return false;
  save(state, false, write_results);
  return true;
}

void RunFile::save_finished(const runner::RunState& state, const ResultWriter& write_results) {
  save(state, true, write_results);
}

void RunFile::save(const runner::RunState& state, bool finished,
                   const ResultWriter& write_results) {
  output_.write([&](const Hdf5Group& file) {
    file.set_attribute("finished", finished ? 1 : 0);
    file.set_attribute("vector_target", layout_.vector_target);
    file.set_attribute("samples", state.samples);
    file.write("job", layout_.job_text);
    write_results(file);

    const Hdf5Group checkpoint = file.create_group("checkpoint");
    const Matrix tallies = tallies_of(state);
    checkpoint.write("tallies", tallies);
    checkpoint.set_attribute("samples", state.samples);
    checkpoint.set_attribute("block_size", layout_.block_size);
    checkpoint.set_attribute("checksum", state_checksum(tallies, state.samples));
    checkpoint.set_attribute("job_checksum", text_checksum(layout_.job_text));
    checkpoint.set_guarded_attribute("vector_target", layout_.vector_target);
    checkpoint.set_attribute("keeps_samples", log_ ? 1 : 0);
    const Hdf5Group identity = checkpoint.create_group("identity");
    for (const auto& [name, text] : layout_.identity.texts) {
      identity.set_attribute(name, text_checksum(text));
    }
    for (const auto& [name, matrix] : layout_.identity.covariances) {
      identity.write(link_name(name), matrix);
    }

    if (!log_) return;
    checkpoint.set_attribute("samples_checksum", static_cast<std::int64_t>(log_->mark().checksum));
    finished ? log_->copy_to(file) : log_->commit();
  });
  saved_samples_ = state.samples;
  log_is_spare_ = finished || !log_;
}

}  // namespace abic::io
