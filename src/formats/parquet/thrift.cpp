#include "formats/parquet/thrift.h"

#include <utility>

namespace stoker::parquet {
namespace {

constexpr int kDeepestNesting = 32;

[[noreturn]] void throw_wrong_type() { throw Malformed("a field has the wrong type"); }

}  // namespace

bool ThriftReader::boolean() {
  if (type_ != kTrue && type_ != kFalse) throw_wrong_type();
  return std::exchange(type_, kTaken) == kTrue;
}

int64_t ThriftReader::integer() {
  if (type_ < kByte || type_ > kI64) throw_wrong_type();
  if (std::exchange(type_, kTaken) != kByte) return cursor_.zigzag();
  return static_cast<int8_t>(cursor_.byte());
}

uint64_t ThriftReader::count(uint64_t most) {
  const auto value = static_cast<uint64_t>(integer());
  if (value > most) throw Malformed("a count or offset is out of range");
  return value;
}

std::string ThriftReader::string() {
  if (std::exchange(type_, kTaken) != kBinary) throw_wrong_type();
  const Bytes bytes = cursor_.take(cursor_.varint());
  return {bytes.begin(), bytes.end()};
}

void ThriftReader::enter(uint8_t type) {
  if (type_ != type) throw_wrong_type();
  if (++depth_ > kDeepestNesting) throw Malformed("fields are nested too deeply");
}

void ThriftReader::leave() {
  --depth_;
  type_ = kTaken;
}

bool ThriftReader::next_field(int64_t& id) {
  const uint8_t header = cursor_.byte();
  if (header == 0) return false;
  type_ = header & 15;
  if (type_ == kTaken) throw_wrong_type();
  id = header < 16 ? static_cast<int16_t>(cursor_.zigzag()) : id + (header >> 4);
  return true;
}

// Inside a container a boolean takes a byte; in a struct it is part of the field's header.
uint8_t ThriftReader::element_type(uint8_t nibble) {
  if (nibble == kTaken) throw_wrong_type();
  return nibble < kByte ? uint8_t{kByte} : nibble;
}

uint64_t ThriftReader::list_header(uint8_t& item_type) {
  const uint8_t header = cursor_.byte();
  const uint64_t size = header >> 4 == 15 ? cursor_.varint() : header >> 4;
  if (size > cursor_.remaining()) throw Truncated();
  if (size > 0) item_type = element_type(header & 15);
  return size;
}

void ThriftReader::skip_map() {
  enter(kMap);
  const uint64_t size = cursor_.varint();
  const uint8_t types = size > 0 ? cursor_.byte() : 0;
  for (uint64_t i = 0; i < size; ++i) {
    for (const int nibble : {types >> 4, types & 15}) {
      type_ = element_type(static_cast<uint8_t>(nibble));
      skip();
    }
  }
  leave();
}

void ThriftReader::skip() {
  switch (type_) {
    case kTrue:
    case kFalse:
      break;
    case kDouble:
      cursor_.take(8);
      break;
    case kUuid:
      cursor_.take(16);
      break;
    case kBinary:
      cursor_.take(cursor_.varint());
      break;
    case kList:
    case kSet:
      type_ = kList;
      items([] {});
      break;
    case kMap:
      skip_map();
      break;
    case kStruct:
      fields([](int64_t) {});
      break;
    default:
      integer();
  }
  type_ = kTaken;
}

}  // namespace stoker::parquet
