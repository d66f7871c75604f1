/* The encryption of gemini's login file, which box must undo to validate the file.
 *
 * The file is IV:TAG:DATA in hexadecimal, from AES-256-GCM. The key is no secret: scrypt derives it
 * from a fixed password and a salt with the names of the host and the user. `owner` is those two,
 * as HOST-USER. */
#pragma once

#include "base/buf.h"

#include <stdbool.h>

/* Appends the content to `plain`. Returns false if the text is damaged or has another owner. */
bool login_decrypt(const char *owner, const char *text, struct buf *plain);

/* Appends the file's text to `text`. */
void login_encrypt(const char *owner, const char *plain, struct buf *text);
