#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/byte_cursor.h"
#include "base/portable.h"

namespace stoker {

/// Writes values as bytes, or reads them back, so that one list of fields does both. A class has a
/// member `transfer(Archive&)`, and a plain struct an overload of `transfer(Archive&, T&)`.
/// Reading throws `Malformed`; writing changes nothing.
class Archive {
 public:
  Archive() = default;
  explicit Archive(Bytes bytes) : input_(bytes) {}

  bool is_reading() const { return input_.has_value(); }
  const std::string& written() const { return output_; }

  /// That of the stored form, for lists of fields that have changed.
  uint64_t version = 0;

  template <class... Values>
  void operator()(Values&... values) {
    (pass(values), ...);
  }

 private:
  /// Writes the number, or reads one in its place.
  uint64_t number(uint64_t value) {
    if (input_) return input_->varint();
    for (; value >= 128; value >>= 7) output_ += static_cast<char>(value | 128);
    output_ += static_cast<char>(value);
    return 0;
  }

  /// Each item takes a byte at the least, which bounds what damage can ask for.
  template <class Items>
  void pass_size(Items& items) {
    const uint64_t size = number(items.size());
    if (input_ && size > input_->remaining()) throw Truncated();
    if (input_) items.resize(size);
  }

  template <class T>
  void pass(T& value) {
    if constexpr (std::is_same_v<T, double>) {
      const uint64_t bits = number(reinterpret_bits<uint64_t>(value));
      if (input_) value = reinterpret_bits<double>(bits);
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      const uint64_t bits = number(static_cast<uint64_t>(value));
      if (input_) value = static_cast<T>(bits);
    } else if constexpr (requires { value.resize(0); }) {
      pass_size(value);
      for (auto& item : value) pass(item);
    } else if constexpr (requires { value.transfer(*this); }) {
      value.transfer(*this);
    } else {
      transfer(*this, value);
    }
  }

  void pass(std::string& text) {
    pass_size(text);
    if (!input_) output_ += text;
    if (input_) std::memcpy(text.data(), input_->take(text.size()).data(), text.size());
  }

  template <class T>
  void pass(std::optional<T>& value) {
    if (number(value ? 1 : 0) != 0) value.emplace();
    if (value) pass(*value);
  }

  template <class Key, class Value, class Order>
  void pass(std::map<Key, Value, Order>& map) {
    std::vector<std::pair<Key, Value>> items(map.begin(), map.end());
    pass_size(items);
    for (auto& item : items) (*this)(item.first, item.second);
    if (input_) map.insert(items.begin(), items.end());
  }

  std::optional<ByteCursor> input_;
  std::string output_;
};

}  // namespace stoker
