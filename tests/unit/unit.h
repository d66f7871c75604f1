/* What cmocka needs before it, in the right order. Include this last: cmocka has its own `fail`. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#undef fail
#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))
