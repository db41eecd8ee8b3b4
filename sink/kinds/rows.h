/* For tables written as a macro that applies ROW(enumerator, number, name, ...) to each row. The numbers run
 * from 0 with no hole, in any order: one that is repeated or too high does not compile. */
#pragma once

#define ROW_ENUMERATOR(enumerator, number, ...) enumerator = (number),
#define ROW_NAME(enumerator, number, name, ...) [number] = (name),
#define ROW_ZERO(...) 0,
#define ROW_COUNT(ROWS) ((int)sizeof((char[]){ROWS(ROW_ZERO)}))
