/* Virtual memory management: reserved addresses, and memfds that are mapped behind them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether cuMemAddressReserve gave out all of the bytes. Needs api_lock. */
bool virtual_is_reserved(uint64_t address, uint64_t size);
