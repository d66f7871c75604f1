/* Writes a batch to the disk: all of its changes, or none. */
#pragma once

#include "project/fs/batch.h"

/* Fails for whatever can be known to go wrong without trying. Changes nothing. */
int batch_check(struct batch *batch);

/* Makes the changes, or undoes those that it has made and fails. Blocks signals from then on. */
int batch_commit(struct batch *batch);
