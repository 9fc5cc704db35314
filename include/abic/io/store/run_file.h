// The output of a Monte Carlo run. A checkpoint and a finished run are the same kind of file: the
// results of the samples done so far, and what it takes to go on.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "abic/io/base/output_file.h"
#include "abic/io/store/sample_log.h"
#include "abic/runner/runner.h"

namespace abic::io {

// What makes two runs the same, by names that fit "was written with another ...".
struct RunIdentity {
  std::map<std::string, std::string> texts;
  // Covariances, which another kind of CPU may round differently.
  std::map<std::string, Matrix> covariances;
};

struct RunLayout {
  RunIdentity identity;
  Index block_size = 0;
  std::size_t tally_size = 0;
  // Empty unless samples are kept.
  std::vector<RecordField> fields;
  std::string job_text;
  // The vector instructions that draw the samples.
  std::string vector_target;
};

class RunFile {
 public:
  using ResultWriter = std::function<void(const Hdf5Group&)>;

  // Takes up the run that the file holds, unless the request is to overwrite it. Throws InputError,
  // and changes nothing, if that is another run, has more than `samples`, or is damaged.
  RunFile(const OutputRequest& request, RunLayout layout, std::int64_t samples);
  ~RunFile();

  // Whether going on with this file means keeping samples.
  static bool keeps_samples(const std::filesystem::path& path);
  // And in blocks of which size; zero if it holds no run.
  static Index block_size(const std::filesystem::path& path);

  // The state to go on from.
  const runner::RunState& stored_state() const { return state_; }
  // The samples in the file. They are more than the state's if they must be drawn again.
  std::int64_t saved_samples() const { return saved_samples_; }
  // Whether the file holds a finished run of this very job, scans and all.
  bool is_finished() const { return was_finished_ && has_same_job_; }
  // What the user should know about that.
  const std::vector<std::string>& notes() const { return notes_; }

  // Call this before keep() and the saves. Until then nothing is written.
  void begin();
  void keep(std::span<const double> block) { log_->append(block); }
  // Does nothing, and returns false, unless the state is ahead of the file.
  bool save_checkpoint(const runner::RunState& state, const ResultWriter& write_results);
  void save_finished(const runner::RunState& state, const ResultWriter& write_results);

 private:
  void take_up(const Hdf5File& file, std::int64_t samples);
  void note_vector_target(const std::string& stored);
  void reading_stored_run(const std::function<void(const Hdf5File&)>& read) const;
  void save(const runner::RunState& state, bool finished, const ResultWriter& write_results);
  std::filesystem::path log_path() const;

  OutputFile output_;
  RunLayout layout_;
  runner::RunState state_;
  std::vector<std::string> notes_;
  std::int64_t saved_samples_ = 0;
  bool was_finished_ = false;
  bool has_same_job_ = false;
  std::optional<SampleLog> log_;
  LogMark stored_mark_;
  // Whether the side file is one that no checkpoint refers to.
  bool log_is_spare_ = false;
};

}  // namespace abic::io
