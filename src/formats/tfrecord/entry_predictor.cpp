#include "formats/tfrecord/entry_predictor.h"

#include <algorithm>
#include <utility>

namespace stoker::tfrecord {
namespace {

/// Before Zen 3, AMD's processors take hundreds of cycles over it.
bool has_quick_pext() {
#ifdef __x86_64__
  return __builtin_cpu_supports("bmi2") && !__builtin_cpu_is("amdfam15h") &&
         !__builtin_cpu_is("amdfam17h");
#else
  return false;
#endif
}

}  // namespace

constinit const EntryPredictor::NumberRules EntryPredictor::kFloatRules = []() noexcept {
  NumberRules rules{};
  rules[4] = {0, 0, UINT64_MAX << 32, 32};
  return rules;
}();

constinit const EntryPredictor::NumberRules EntryPredictor::kVarintRules = []() noexcept {
  constexpr uint64_t kContinued = 0x8080808080808080;
  NumberRules rules{};
  for (uint64_t size = 1; size <= 8; ++size) {
    const uint64_t shift = 64 - 8 * size;
    rules[size] = {kContinued << shift, kContinued << shift & INT64_MAX, ~kContinued << shift,
                   shift};
  }
  return rules;
}();

EntryPredictor::EntryPredictor(bool may_use_pext) : uses_pext_(may_use_pext && has_quick_pext()) {
  resize_slots(4);
}

void EntryPredictor::Pattern::set(const Role& its_role) {
  constexpr uint64_t kOneByte = 128;
  role = its_role;
  const uint64_t letters = role.name.size();
  if (role.kind == Kind::kNone || letters + kShortestHeader >= kOneByte) return;
  const auto kind_tag = static_cast<uint8_t>(static_cast<int>(role.kind) << 3 | Fields::kDelimited);
  std::array<uint8_t, kOneByte> header{0x0a, 0, 0x0a, static_cast<uint8_t>(letters)};
  std::ranges::copy(std::array<uint8_t, 6>{0x12, 4, kind_tag, 2, 0x0a, 0},
                    std::ranges::copy(role.name, &header[4]).out);
  overhead = letters + kShortestHeader - 2;
  value_limit = kOneByte - overhead;
  head_mask = UINT64_MAX >> 8 * (4 - std::min<uint64_t>(letters, 4)) & ~uint64_t{0xff00};
  head = load<uint64_t>(header.data()) & head_mask;
  tail = load<uint64_t>(&header[letters + 2]);
  if (letters > kShortName) {
    middle = {load<uint64_t>(&header[std::min<uint64_t>(8, letters - 4)]),
              load<uint64_t>(&header[letters - 4])};
  }
  if (!role.takes_single || role.kind == Kind::kBytes) return;
  rules = (role.kind == Kind::kFloat ? kFloatRules : kVarintRules).data();
  rule_limit = kVarintRules.size();
}

EntryPredictor::Pattern* EntryPredictor::learn(const Role& role) {
  static_assert(sizeof(Pattern) + 6 * sizeof(Slot) <= kBytesPerName);
  if (3 * patterns_.size() >= uint64_t{1} << (64 - slot_shift_)) resize_slots(64 - slot_shift_ + 1);
  const uint64_t hash =
      hash_of(reinterpret_cast<const uint8_t*>(role.name.data()), role.name.size());
  Slot* const slot = slot_for(hash);
  if (slot == nullptr || (slot->pattern != nullptr && slot->pattern->role.name != role.name))
    return nullptr;
  if (slot->pattern == nullptr) *slot = {hash, &patterns_.emplace_back()};
  slot->pattern->set(role);
  return slot->pattern;
}

void EntryPredictor::resize_slots(int bits) {
  slot_shift_ = 64 - bits;
  for (const Slot& old : std::exchange(slots_, std::vector<Slot>((1ULL << bits) + kMostProbes))) {
    if (Slot* const slot = old.pattern != nullptr ? slot_for(old.hash) : nullptr) *slot = old;
  }
}

}  // namespace stoker::tfrecord
