// A stand-in for a profiler, which NVTX loads from NVTX_INJECTION64_PATH. It prints each range.

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <cstdio>

namespace {

thread_local const char* open_range = nullptr;

// The handles are the names, which are literals.
const char* create_domain(const char* name) { return name; }
const char* register_string(const char* /*domain*/, const char* text) { return text; }

int push(const char* /*domain*/, const nvtxEventAttributes_t* range) {
  if (open_range != nullptr) std::puts("overlap");
  open_range = reinterpret_cast<const char*>(range->message.registered);
  return 0;
}

int pop(const char* domain) {
  std::printf("%s:%s\n", domain, open_range != nullptr ? open_range : "unopened");
  open_range = nullptr;
  return 0;
}

}  // namespace

extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size);
  const auto set = [&](int id, auto function) {
    *table[id] = reinterpret_cast<NvtxFunctionPointer>(function);
  };
  set(NVTX_CBID_CORE2_DomainCreateA, create_domain);
  set(NVTX_CBID_CORE2_DomainRegisterStringA, register_string);
  set(NVTX_CBID_CORE2_DomainRangePushEx, push);
  set(NVTX_CBID_CORE2_DomainRangePop, pop);
  return 1;
}
