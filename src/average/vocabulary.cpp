#include "abic/average/vocabulary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "abic/core/error.h"
#include "abic/core/limits.h"
#include "average/tokens.h"

namespace abic::average {
namespace {

bool is_whole_number(std::string_view text) {
  const bool has_only_digits = text.find_first_not_of("0123456789") == std::string_view::npos;
  return text == "0" || (!text.empty() && has_only_digits && text.front() != '0');
}

}  // namespace

std::optional<Signature> Signature::of(std::string_view text) {
  Tokens tokens(text);
  Signature signature = {std::string(tokens.take())};
  if (!is_formula_name(signature.name)) return std::nullopt;
  if (tokens.next() == "[" || tokens.next() == "(") {
    const std::string_view closing = tokens.take() == "[" ? "]" : ")";
    do {
      const std::string_view index = tokens.take();
      if (!is_formula_name(index) && !is_whole_number(index)) return std::nullopt;
      signature.indices.emplace_back(index);
    } while (tokens.take_if(","));
    if (!tokens.take_if(closing)) return std::nullopt;
  }
  if (!tokens.next().empty()) return std::nullopt;
  return signature;
}

std::string Signature::text() const {
  return indices.empty() ? name : fmt::format("{}[{}]", name, fmt::join(indices, ","));
}

Signature Signature::mirrored() const {
  Signature mirror = *this;
  std::rotate(mirror.indices.begin(), mirror.indices.begin() + std::ssize(indices) / 2,
              mirror.indices.end());
  return mirror;
}

bool Signature::operator<(const Signature& other) const {
  if (name != other.name) return name < other.name;
  const auto is_before = [](const std::string& left, const std::string& right) {
    return left.size() != right.size() ? left.size() < right.size() : left < right;
  };
  return std::ranges::lexicographical_compare(indices, other.indices, is_before);
}

bool Vocabulary::is_label(std::string_view text) const {
  return std::binary_search(labels.begin(), labels.end(), text);
}

bool Vocabulary::is_symmetric(std::string_view name) const {
  return std::ranges::count(symmetric, name) > 0;
}

Signature Vocabulary::in_order(const Signature& parameter) const {
  if (!is_symmetric(parameter.name)) return parameter;
  return std::min(parameter, parameter.mirrored());
}

int Vocabulary::closeness(const Signature& pattern, const Signature& used) const {
  if (pattern.name != used.name || pattern.indices.size() != used.indices.size()) return -1;
  int pinned = 0;
  for (std::size_t i = 0; i < pattern.indices.size(); ++i) {
    const std::string& index = pattern.indices[i];
    const bool is_literal = !is_formula_name(index) || is_label(index);
    // A name that is repeated, as in "V[n,n]", must have the same value again.
    const std::size_t first = std::ranges::find(pattern.indices, index) - pattern.indices.begin();
    if (!is_literal && first == i) continue;
    const std::string& wanted = is_literal ? index : used.indices[first];
    if (wanted.empty() || used.indices[i] != wanted) return -1;
    ++pinned;
  }
  return pinned;
}

void ClosestMatch::offer(const Signature& pattern, const std::string& place) {
  const std::size_t position = offers_++;
  int closeness = vocabulary_.closeness(pattern, used_);
  if (pattern.name == used_.name && vocabulary_.is_symmetric(used_.name)) {
    closeness = std::max(closeness, vocabulary_.closeness(pattern, used_.mirrored()));
  }
  if (closeness < closeness_) return;
  if (position_ && closeness == closeness_) {
    rival_ = &pattern;
    rival_place_ = &place;
    return;
  }
  position_ = position;
  closeness_ = closeness;
  closest_ = &pattern;
  rival_ = nullptr;
}

std::optional<std::size_t> ClosestMatch::position() const {
  if (rival_ == nullptr) return position_;
  throw InputError::at(*rival_place_, "\"{}\" and \"{}\" match {} equally well", closest_->text(),
                       rival_->text(), used_.text());
}

void ExpansionBudget::spend(std::size_t bytes, const std::string& place) {
  spent_ += bytes;
  if (spent_ <= limits::EXPANDED_BYTES) return;
  throw InputError::at(place,
                       "with their sums, definitions and lists written out, the models are above "
                       "the limit of {} MiB",
                       limits::EXPANDED_BYTES >> 20);
}

}  // namespace abic::average
