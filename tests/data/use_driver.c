/* Stores four patterns through the exported driver, and recalls one masked cue. */
#include "basin_core.h"

int exercise(size_t (*exchange)(void *, uint8_t *, size_t, size_t), const basin_core_value *patterns,
             const basin_core_value *cue, const uint8_t *known, basin_core_reply *reply, basin_core_value *state) {
    static basin_core core;
    uint32_t index;
    core.exchange = exchange;
    if (basin_core_identify(&core) != BASIN_CORE_STATUS_DONE) return -10;
    for (index = 0; index < 4; index++)
        if (basin_core_store(&core, index, patterns + index * BASIN_CORE_COMPONENTS) != BASIN_CORE_STATUS_DONE) return -11;
    if (basin_core_store(&core, BASIN_CORE_CAPACITY, patterns) != BASIN_CORE_STATUS_BAD_VALUE) return -12;
    if (basin_core_write(&core, BASIN_CORE_REG_COUNT, 4) != BASIN_CORE_STATUS_DONE) return -13;
    return basin_core_recall(&core, cue, known, reply, state);
}
