// The names that a model adds to the language of formulas: constants, definitions and labels.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace abic::average {

struct FormulaText {
  std::string text;
  // Where the user wrote it, to begin a message.
  std::string place;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(text, place);
  }
};

using Constants = std::map<std::string, double, std::less<>>;

// A name with its indices or arguments, if it has any: "V[0,1]", "a[n]" or "C(E, t)". As the key of
// a prior or a definition it is a pattern, in which a whole number or a label matches only itself.
struct Signature {
  // Nothing if the text has none of these forms.
  static std::optional<Signature> of(std::string_view text);

  // As in "V[0,1]".
  std::string text() const;
  // The same name, with the two halves of the indices exchanged.
  Signature mirrored() const;
  // By name, and then by each index, with 9 before 10.
  bool operator<(const Signature& other) const;

  std::string name;
  std::vector<std::string> indices = {};

  template <class Archive>
  void serialize(Archive& archive) {
    archive(name, indices);
  }
};

struct Definition {
  Signature signature;
  FormulaText formula;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(signature, formula);
  }
};

// The values that some names have in one part of a model. A label is text that serves as an index.
struct Bindings {
  bool empty() const { return numbers.empty() && labels.empty(); }

  Constants numbers = {};
  std::map<std::string, std::string, std::less<>> labels = {};

  template <class Archive>
  void serialize(Archive& archive) {
    archive(numbers, labels);
  }
};

struct Vocabulary {
  bool is_label(std::string_view text) const;
  bool is_symmetric(std::string_view name) const;
  // The one of its two forms by which a symmetric parameter is known.
  Signature in_order(const Signature& parameter) const;
  // How many indices of `used` the pattern pins down, or -1 if it does not match. An empty index
  // stands for an argument that is no whole number.
  int closeness(const Signature& pattern, const Signature& used) const;

  // The model's own, which hide the job's, and its fixed parameters.
  Constants constants = {};
  // By name. Where there are several, the closest match counts.
  std::map<std::string, std::vector<Definition>, std::less<>> definitions = {};
  // The labels of all parts, sorted.
  std::vector<std::string> labels = {};
  // The names of the parameters that equal their mirrored().
  std::vector<std::string> symmetric = {};

  template <class Archive>
  void serialize(Archive& archive) {
    archive(constants, definitions, labels, symmetric);
  }
};

// The closest of the patterns that are offered, for one use of a name.
class ClosestMatch {
 public:
  // Both must outlive it.
  ClosestMatch(const Vocabulary& vocabulary, const Signature& used)
      : vocabulary_(vocabulary), used_(used) {}

  void offer(const Signature& pattern, const std::string& place);
  // Its number among the offers, if one matches. Throws InputError if two are equally close.
  std::optional<std::size_t> position() const;

 private:
  const Vocabulary& vocabulary_;
  const Signature& used_;
  std::size_t offers_ = 0;
  std::optional<std::size_t> position_;
  int closeness_ = 0;
  const Signature* closest_ = nullptr;
  // A later pattern that is as close, and its place.
  const Signature* rival_ = nullptr;
  const std::string* rival_place_ = nullptr;
};

// A short job can stand for any amount of text once its sums, definitions and lists are written
// out. All that writes them out pays here first, in bytes.
class ExpansionBudget {
 public:
  // Throws InputError beyond limits::EXPANDED_BYTES.
  void spend(std::size_t bytes, const std::string& place);

 private:
  std::size_t spent_ = 0;
};

}  // namespace abic::average
