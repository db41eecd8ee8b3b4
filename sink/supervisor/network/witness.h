/* The packet socket through which the worker sees a sandbox's DNS, and where else it sends. Root never reads
 * it. */
#pragma once

/* Returns the socket, whose filter cannot be changed. */
int witness_open(int namespace);
