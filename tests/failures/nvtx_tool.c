/* Stands in for a profiler: NVTX loads it, and it writes each range into a text as "name{}". */
#include "config.h"

#include <stdio.h>
#include <string.h>

#if defined(HAVE_CUDA) && __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>

char nvtx_ranges[256];

static void append(const char *name, char brace)
{
    size_t used = strlen(nvtx_ranges);
    snprintf(nvtx_ranges + used, sizeof nvtx_ranges - used, "%s%c", name, brace);
}

static int push(const char *name)
{
    append(name, '{');
    return 0;
}

static int pop(void)
{
    append("", '}');
    return 0;
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t find_table);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t find_table)
{
    const NvtxExportTableCallbacks *callbacks = find_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table;
    unsigned size;
    if (!callbacks || !callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size))
        return 0;
    *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
    *table[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
    return 1;
}
#endif
