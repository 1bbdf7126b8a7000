#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace stoker {

/// Distinct integers or strings. A value's id is 1 + its position, and that of any other is 0.
class Vocabulary {
 public:
  using Integer = std::variant<int64_t, uint64_t>;

  /// A hash table of ids, and the values: integers, or strings end to end.
  struct Arrays {
    std::span<const uint32_t> slots;
    std::span<const __int128> integers;
    std::span<const uint64_t> ends;
    std::span<const uint8_t> letters;
  };

  /// Both throw `std::invalid_argument` if a value is there twice.
  explicit Vocabulary(const std::vector<Integer>& integers);
  explicit Vocabulary(const std::vector<std::string>& strings);

  uint64_t size() const { return integers_.size() + ends_.size(); }
  bool has_strings() const { return !ends_.empty(); }
  uint64_t longest_string() const { return longest_; }

  uint32_t id_of(__int128 integer) const;
  uint32_t id_of(std::string_view string) const;

  Arrays arrays() const { return {table_, integers_, ends_, letters_}; }

 private:
  template <class Value>
  void index(Value value);

  std::vector<__int128> integers_;
  std::vector<uint8_t> letters_;
  std::vector<uint64_t> ends_;
  uint64_t longest_ = 0;
  std::vector<uint32_t> table_;
};

}  // namespace stoker
