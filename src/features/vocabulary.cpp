#include "stoker/vocabulary.h"

#include <algorithm>
#include <bit>
#include <stdexcept>

#include "base/text.h"
#include "features/id_table.h"

namespace stoker {
namespace {

Letters letters_of(std::string_view string) {
  return {reinterpret_cast<const uint8_t*>(string.data()), string.size()};
}

std::vector<uint32_t> table_for(size_t values) {
  if (values >= INT32_MAX) throw std::invalid_argument("the vocabulary is too large");
  return std::vector<uint32_t>(std::bit_ceil(2 * values + 1));
}

}  // namespace

Vocabulary::Vocabulary(const std::vector<Integer>& integers) : table_(table_for(integers.size())) {
  integers_.reserve(integers.size());
  for (const Integer& integer : integers) {
    index(integers_.emplace_back(std::visit([](auto value) { return __int128{value}; }, integer)));
  }
}

Vocabulary::Vocabulary(const std::vector<std::string>& strings)
    : table_(table_for(strings.size())) {
  ends_.reserve(strings.size());
  for (const std::string_view string : strings) {
    letters_.insert(letters_.end(), string.begin(), string.end());
    ends_.push_back(letters_.size());
    longest_ = std::max<uint64_t>(longest_, string.size());
    index(letters_of(string));
  }
}

uint32_t Vocabulary::id_of(__int128 integer) const {
  return static_cast<uint32_t>(IdTable{.vocabulary = arrays()}.of_integer(integer));
}
uint32_t Vocabulary::id_of(std::string_view string) const {
  return static_cast<uint32_t>(IdTable{.vocabulary = arrays()}.of_string(letters_of(string)));
}

template <class Value>
void Vocabulary::index(Value value) {
  uint32_t& id = table_[find_slot(arrays(), value)];
  if (id != 0) {
    throw std::invalid_argument(
        concat("the vocabulary has a value twice, at positions ", id - 1, " and ", size() - 1));
  }
  id = static_cast<uint32_t>(size());
}

}  // namespace stoker
