#include "tui/palette.h"

#include "tui/glyphs.h"

#include <limits.h>
#include <stdlib.h>

enum {
    NAMED = 16, /* the user's theme decides what these look like */
    FIRST_GREY = 232,
    INDEXED = 256,
    DIRECT = 1 << 24
};

/* xterm's values. */
static uint32_t rgb_of(unsigned index)
{
    static const uint32_t bright[] = {0x7f7f7f, 0xff0000, 0x00ff00, 0xffff00,
                                      0x5c5cff, 0xff00ff, 0x00ffff, 0xffffff};
    static const uint32_t levels[] = {0, 95, 135, 175, 215, 255};
    if (index < NAMED)
        return bright[index % 8];
    if (index >= FIRST_GREY)
        return (8 + 10 * (index - FIRST_GREY)) * 0x010101;
    index -= NAMED;
    return levels[index / 36] << 16 | levels[index / 6 % 6] << 8 | levels[index % 6];
}

static int channel(uint32_t rgb, int which)
{
    return (int)(rgb >> (16 - 8 * which) & 0xff);
}

static int nearest_indexed(uint32_t rgb)
{
    int best = NAMED, least = INT_MAX;
    for (int index = NAMED; index < INDEXED; index++) {
        int distance = 0;
        for (int which = 0; which < 3; which++) {
            int gap = channel(rgb, which) - channel(rgb_of((unsigned)index), which);
            distance += gap * gap;
        }
        if (distance < least) {
            least = distance;
            best = index;
        }
    }
    return best;
}

/* Goes by hue, since the nearest by distance turns every pastel white. A grey becomes the default:
 * black or white could vanish into the background. */
static int nearest_named(uint32_t rgb)
{
    int low = 255, high = 0, index = 0;
    for (int which = 0; which < 3; which++) {
        low = channel(rgb, which) < low ? channel(rgb, which) : low;
        high = channel(rgb, which) > high ? channel(rgb, which) : high;
    }
    if (high - low < 40)
        return -1;
    for (int which = 0; which < 3; which++)
        index |= (2 * channel(rgb, which) > low + high) << which;
    return index;
}

int palette_nearest(uint32_t ink, int colors)
{
    uint32_t value = ink & INK_VALUE;
    bool indexed = ink & INK_INDEXED;
    if (!ink || colors < 8)
        return -1;
    if (indexed && value < 8)
        return (int)value;
    uint32_t rgb = indexed ? rgb_of(value) : value;
    if (colors >= DIRECT) /* where the lowest numbers still mean the named colours */
        return rgb < INDEXED ? (int)(rgb | INDEXED) : (int)rgb;
    if (indexed && value < NAMED)
        return colors >= NAMED ? (int)value : value == 8 ? -1 : (int)value - 8;
    if (colors >= INDEXED)
        return indexed ? (int)value : nearest_indexed(rgb);
    return nearest_named(rgb);
}
