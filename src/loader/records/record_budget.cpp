#include "loader/records/record_budget.h"

#include "backend/records/list_room.h"
#include "base/text.h"
#include "loader/records/decode_gate.h"
#include "loader/records/row_geometry.h"
#include "stoker/error.h"

namespace stoker {
namespace {

constexpr Limits kUnlimited{UINT64_MAX, UINT64_MAX};

}  // namespace

RecordBudget::RecordBudget(const RecordWorkload& workload, const LoaderOptions& options)
    : workload_(workload), options_(options) {
  Facts facts{{workload.program, workload.sizes}};
  facts.reading = known_ = workload.source->first_room();
  for (const auto& sample : workload.samples) {
    if (sample.render_bytes <= DecodeGate::kEachThread) continue;
    facts.decode_room = std::max(facts.decode_room, sample.render_bytes);
  }
  settle_or_explain(facts, false);
}

void RecordBudget::adopt(const Geometry& geometry) {
  Facts facts = facts_;
  facts.adopted = geometry;
  settle_or_explain(facts, false);
}

void RecordBudget::cover(const Shortfall& shortfall) {
  Facts facts = facts_;
  if (const auto* decode = dynamic_cast<const DecodeShortfall*>(&shortfall)) {
    facts.decode_room = round_up(decode->bytes, kMiB);
  } else if (const auto* chunk = dynamic_cast<const parquet::ChunkShortfall*>(&shortfall)) {
    known_.footprints.at(chunk->column).cover(chunk->wanted);
    facts.reading.footprints[chunk->column].cover(chunk->wanted.with_margin());
  } else {
    cover_room(dynamic_cast<const RoomShortfall&>(shortfall), facts);
  }
  settle_or_explain(facts, true);
}

void RecordBudget::cover_room(const RoomShortfall& shortfall, Facts& facts) const {
  if (shortfall.room == Room::kParsing) {
    facts.reading.parsing = std::max(2 * facts.reading.parsing, shortfall.wanted);
  } else {
    facts.enlarge(shortfall, workload_.program, workload_.sizes, layout_.window_room);
  }
}

void RecordBudget::settle_or_explain(const Facts& facts, bool is_outgrown) {
  Facts exact = facts;
  exact.reading.footprints = known_.footprints;
  for (const Facts& attempt : {facts, exact}) {
    try {
      return settle(attempt);
    } catch (const BudgetError&) {  // NOLINT(bugprone-empty-catch)
    }
  }
  settle(made_ample(facts, is_outgrown));
}

RecordBudget::Facts RecordBudget::made_ample(Facts facts, bool is_outgrown) const {
  const RecordProgram& program = workload_.program;
  const RowSizes& sizes = workload_.sizes;
  const uint64_t lists = ample_list_room(program, sizes.extents);
  workload_.source->resurvey(facts.reading);
  if (sizes.is_bounded) {
    if (!is_outgrown) return facts;
    if (facts.list_room > facts_.list_room) facts.list_room = std::max(facts.list_room, lists);
    if (facts.window_bytes_per_row > facts_.window_bytes_per_row) {
      facts.window_bytes_per_row = std::max(facts.window_bytes_per_row, sizes.large);
    }
    return facts;
  }
  facts.make_ample(program, sizes, workload_.rows, is_outgrown);
  return facts;
}

void RecordBudget::use_engines(uint32_t engines) {
  Facts facts = facts_;
  if (std::exchange(facts.engines, engines) != engines) settle(facts);
}

Geometry RecordBudget::default_geometry(uint64_t memory) const {
  return row_geometry(workload_.sizes, workload_.rows, workload_.source->segments().size(),
                      !workload_.program.images.empty(), options_, memory);
}

void RecordBudget::settle(const Facts& facts) {
  const auto least_for = [&](uint64_t memory) {
    return smallest(facts.adopted.value_or(default_geometry(memory)), facts);
  };
  const uint64_t nominal = options_.memory.value_or(kDefaultMemory);
  const RecordLayout enough = grown(least_for(nominal), facts, kUnlimited, true);
  const Limits limits =
      choose_limits(options_, enough.need, workload_.source->demand(enough.lanes).best_room());
  require_room(
      options_, limits, [&](uint64_t memory) { return least_for(memory).need; },
      [&](uint64_t memory) { return explain(least_for(memory), facts); });
  layout_ = grown(least_for(nominal), facts, limits, false);
  geometry_ = facts.adopted.value_or(default_geometry(nominal));
  limits_ = limits;
  facts_ = facts;
}

std::string RecordBudget::explain(const RecordLayout& least, const Facts& facts) const {
  const DecoderShape& shape = least.decoder;
  const uint64_t decoder = least.decoders > 0 ? shape.library_bytes() + shape.scratch_bytes() : 0;
  const bool is_shuffling_window = options_.shuffle && least.window_bytes > 0;
  const std::string images =
      concat(" and decoding images ", format_bytes(decoder + least.decode_room),
             least.decode_room > 0 ? ", or more if a larger one follows" : "");
  return concat("Two batches take ", format_bytes(2 * (least.slab_bytes + least.annex_bytes)),
                ", making them ", format_bytes(2 * least.draft_bytes), ", the rows being read ",
                format_bytes(least.window_bytes + least.read_bytes + reading_bytes(least, facts)),
                is_shuffling_window ? " (see shuffle_rows)" : "",
                decoder + least.decode_room > 0 ? images : "");
}

}  // namespace stoker
