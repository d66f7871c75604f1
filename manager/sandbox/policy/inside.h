/* The paths that are the same inside every box. */
#pragma once

#define INSIDE_WORK "/work"
#define INSIDE_HOME "/box"
#define INSIDE_PROFILE "/box/profile"
#define INSIDE_SESSIONS "/box/sessions"
#define INSIDE_OWN "/run/box"
#define INSIDE_INIT "/run/box/init"
#define INSIDE_LOGIN "/run/box/login"
#define INSIDE_MOVED "/run/box/host" /* for host paths whose own place is taken */

/* Below the home: the settings that may hold keys, of agents without a folder of their own. */
#define HOME_PRIVATE_SETTINGS ".local/state/box/settings"
