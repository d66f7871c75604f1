#include "tui/actions.h"

#include "base/text.h"
#include "tui/console.h"
#include "tui/launch.h"

#include <stdio.h>
#include <stdlib.h>

static const char not_registered[] = "Open it first: this .box is not registered";

void action_notify(struct menu *menu, char *text)
{
    free(menu->notice);
    menu->notice = text;
}

void action_reload(struct menu *menu)
{
    struct error err;
    if (scout_reload(menu->scout, &err) < 0)
        action_notify(menu, xstrdup(err.text));
}

/* The selected row; an empty one, and a notice, if nothing can be done with it. */
static struct row usable_row(struct menu *menu)
{
    struct row row = listing_selected(&menu->listing);
    const char *busy = row.box ? launch_state(menu, row.box->id) : NULL;
    if (busy)
        action_notify(menu, xformat("Wait: it is still %s", busy));
    else if (row.offer && row.offer->refusal)
        action_notify(menu, xformat("No box here: it %s", row.offer->refusal));
    else
        return row;
    return (struct row){0};
}

static const struct box_summary *usable_box(struct menu *menu)
{
    struct row row = usable_row(menu);
    if (row.offer)
        action_notify(menu, xstrdup(row.offer->foreign ? not_registered
                                                       : "No box here yet: Enter makes one"));
    return row.box;
}

/* The selected row, if its settings can change now. */
static struct row settable_row(struct menu *menu)
{
    struct row row = usable_row(menu);
    if (row.box && box_is_running(row.box))
        action_notify(menu, xstrdup("Stop it first (^K): settings apply at the next start"));
    else if (row.box && row.box->problem)
        action_notify(menu, xstrdup("Its record is damaged, so no setting can be saved"));
    else if (row.offer && row.offer->foreign)
        action_notify(menu, xstrdup(not_registered));
    else
        return row;
    return (struct row){0};
}

static bool save(struct menu *menu, const char *box, const char *key, const char *value)
{
    return launch_quietly(menu, ARGUMENTS("config", "-b", box, "set", key, value), NULL);
}

static bool save_choice(struct menu *menu, const char *box, const char *key, enum choice choice)
{
    return choice == CHOICE_UNSET || save(menu, box, key, choice == CHOICE_ON ? "true" : "false");
}

static bool create(struct menu *menu, const struct offer *offer, const struct strv *saved_options)
{
    return launch_quietly(menu, ARGUMENTS("create", offer->path), saved_options) &&
           save_choice(menu, offer->path, "home", offer->home) &&
           save_choice(menu, offer->path, "x11", offer->x11) &&
           (!offer->agent || save(menu, offer->path, "agent", offer->agent));
}

static void show_created(struct menu *menu, const struct offer *offer)
{
    autofree char *path = xstrdup(offer->path);
    action_reload(menu);
    listing_select_path(&menu->listing, path);
}

static void open_offer(struct menu *menu, const struct offer *offer)
{
    bool has_choices = offer->home || offer->x11 || offer->agent;
    if (!has_choices || create(menu, offer, NULL))
        launch_on_terminal(menu, ARGUMENTS(offer->path), &menu->start_options);
    show_created(menu, offer);
}

static void open_box(struct menu *menu, const struct box_summary *box)
{
    if (!*box->path) {
        action_notify(menu, xstrdup("Its record names no project: ^D deletes it"));
        return;
    }
    /* A project that moves while its box runs is no longer found by its path. */
    if (box->vanished && box_is_running(box))
        launch_on_terminal(menu, ARGUMENTS("attach", box->id), NULL);
    else
        launch_on_terminal(menu, ARGUMENTS(box->path), &menu->start_options);
    action_reload(menu);
}

static void act_open(struct menu *menu)
{
    struct row row = usable_row(menu);
    if (row.offer)
        open_offer(menu, row.offer);
    else if (row.box)
        open_box(menu, row.box);
    else
        return;
    /* Whoever comes back wants to see all boxes again. */
    if (menu->listing.filter.len && listing_selected(&menu->listing).box)
        listing_clear_filter(&menu->listing);
}

static void act_create(struct menu *menu)
{
    struct row row = usable_row(menu);
    if (row.box)
        action_notify(menu, xstrdup("This box exists: type a folder's path for a new one"));
    else if (row.offer && row.offer->foreign)
        action_notify(menu, xstrdup(not_registered));
    else if (row.offer) {
        create(menu, row.offer, &menu->start_options);
        show_created(menu, row.offer);
    }
}

static void act_shell(struct menu *menu)
{
    const struct box_summary *box = usable_box(menu);
    if (!box)
        return;
    launch_on_terminal(menu, ARGUMENTS("shell", "-b", box->id), NULL);
    action_reload(menu);
}

void action_open_dialog(struct menu *menu, enum dialog dialog, const struct box_summary *box)
{
    menu->dialog = dialog;
    menu->dialog_line = 0;
    snprintf(menu->target, sizeof(menu->target), "%s", box ? box->id : "");
}

static void act_stop(struct menu *menu)
{
    const struct box_summary *box = usable_box(menu);
    if (box && box_is_running(box))
        action_open_dialog(menu, DIALOG_STOP, box);
    else if (box)
        action_notify(menu, xstrdup("It is not running"));
}

static void act_delete(struct menu *menu)
{
    const struct box_summary *box = usable_box(menu);
    if (box)
        action_open_dialog(menu, DIALOG_DELETE, box);
}

static void act_review(struct menu *menu)
{
    const struct box_summary *box = usable_box(menu);
    if (box)
        review_open(menu, box);
}

static void toggle(struct menu *menu, bool home)
{
    struct row row = settable_row(menu);
    if (row.offer) {
        enum choice *choice = home ? &row.offer->home : &row.offer->x11;
        *choice = *choice == CHOICE_ON ? CHOICE_OFF : CHOICE_ON;
    } else if (row.box) {
        bool is_on = home ? row.box->home : row.box->x11;
        save_choice(menu, row.box->id, home ? "home" : "x11", is_on ? CHOICE_OFF : CHOICE_ON);
        action_reload(menu);
    }
}

static void act_home(struct menu *menu)
{
    toggle(menu, true);
}

static void act_x11(struct menu *menu)
{
    toggle(menu, false);
}

static void act_agent(struct menu *menu)
{
    struct row row = settable_row(menu);
    if (!row.box && !row.offer)
        return;
    strv_free(&menu->agents);
    strv_free(&menu->installed);
    overview_agents(menu->listing.places, &menu->agents, &menu->installed);
    action_open_dialog(menu, DIALOG_AGENT, row.box);
    for (size_t i = 0; i < menu->agents.count; i++)
        if (text_is(menu->agents.items[i], row.box ? row.box->agent : row.offer->agent))
            menu->dialog_line = i;
}

static void act_zoom(struct menu *menu)
{
    menu->zoomed = !menu->zoomed;
}

static void act_erase(struct menu *menu)
{
    listing_erase(&menu->listing);
}

static void act_clear(struct menu *menu)
{
    listing_clear_filter(&menu->listing);
}

static void act_help(struct menu *menu)
{
    action_open_dialog(menu, DIALOG_HELP, NULL);
}

static void act_leave(struct menu *menu)
{
    menu->leaving = true;
}

const struct binding action_bindings[] = {
    {{PRESS_ENTER}, act_open, "Enter", "open the box, or create it"},
    {{CONTROL('T')}, act_shell, "^T", "open a shell in it"},
    {{CONTROL('F')}, act_review, "^F", "see and undo its changes"},
    {{CONTROL('K')}, act_stop, "^K", "stop it"},
    {{CONTROL('D')}, act_delete, "^D", "delete it"},
    {{CONTROL('A')}, act_agent, "^A", "pick its agent"},
    {{CONTROL('H'), CONTROL('O')}, act_home, "^H ^O", "home folder on or off"},
    {{CONTROL('X')}, act_x11, "^X", "X11 on or off"},
    {{CONTROL('R')}, act_create, "^R", "create, but do not start"},
    {{CONTROL('Y')}, consent_open_question, "^Y", "answer a question"},
    {{CONTROL('E')}, consent_open_refusals, "^E", "allow a refused host"},
    {{PRESS_TAB}, act_zoom, "Tab", "large preview on or off"},
    {{PRESS_ERASE}, act_erase, NULL, NULL},
    {{CONTROL('U')}, act_clear, "^U", "clear the filter"},
    {{'?', PRESS_HELP}, act_help, "?", "this help"},
    {{PRESS_ESCAPE, CONTROL('C')}, act_leave, "Esc", "leave; boxes keep running"},
    {{0}, NULL, NULL, NULL},
};

const char *action_label(const struct menu *menu, const struct binding *binding)
{
    return binding->act == act_home && menu->keyboard.control_h_erases ? "^O" : binding->label;
}

static void press_in_list(struct menu *menu, uint32_t key)
{
    for (const struct binding *binding = action_bindings; binding->act; binding++)
        if (binding->keys[0] == key || binding->keys[1] == key) {
            binding->act(menu);
            return;
        }
    if (keyboard_character(key))
        listing_type(&menu->listing, keyboard_character(key));
    else
        listing_move(&menu->listing, keyboard_motion(key, (long)menu->listing.page));
}

static void choose_agent(struct menu *menu)
{
    struct offer *offer = listing_selected(&menu->listing).offer;
    if (menu->dialog_line >= menu->agents.count)
        return;
    const char *agent = menu->agents.items[menu->dialog_line];
    if (*menu->target) {
        save(menu, menu->target, "agent", agent);
        action_reload(menu);
    } else if (offer) {
        free(offer->agent);
        offer->agent = xstrdup(agent);
    }
}

static void press_in_dialog(struct menu *menu, uint32_t key)
{
    enum dialog dialog = menu->dialog;
    bool is_question = dialog == DIALOG_STOP || dialog == DIALOG_DELETE || dialog == DIALOG_UNDO;
    bool yes = key == 'y' || key == 'Y';
    long line = (long)menu->dialog_line + keyboard_motion(key, 5);
    long count = (long)(dialog == DIALOG_AGENT ? menu->agents.count : menu->consent.count);
    if ((dialog == DIALOG_AGENT || dialog == DIALOG_CONSENT) && line >= count)
        line = count - 1;
    menu->dialog_line = line < 0 ? 0 : (size_t)line;
    if (dialog == DIALOG_CONSENT && key == ' ')
        menu->consent.scroll = menu->consent.next_scroll;
    if (dialog == DIALOG_CONSENT && key == PRESS_ENTER) {
        consent_pick(menu);
        return;
    }

    /* A failure can turn up while the user types, so letters do not dismiss it. */
    bool letter_closes = (is_question || dialog == DIALOG_HELP) && keyboard_character(key) == key;
    if (!letter_closes && key != PRESS_ENTER && key != PRESS_ESCAPE && key != CONTROL('C'))
        return;
    menu->dialog = DIALOG_NONE;
    if (dialog == DIALOG_FAILURE)
        buf_free(&menu->failures);
    else if (dialog == DIALOG_AGENT && key == PRESS_ENTER)
        choose_agent(menu);
    else if (dialog == DIALOG_STOP && yes)
        launch_pending(menu, menu->target, "stopping", ARGUMENTS("stop", menu->target));
    else if (dialog == DIALOG_DELETE && yes)
        launch_pending(menu, menu->target, "deleting", ARGUMENTS("rm", "-f", menu->target));
    else if (dialog == DIALOG_UNDO && yes)
        review_undo(menu);
}

void action_press(struct menu *menu, uint32_t key)
{
    if (key == PRESS_NONE)
        return;
    action_notify(menu, NULL);
    if (key == CONTROL('Z'))
        launch_suspend();
    else if (key == CONTROL('L'))
        console_invalidate();
    else if (menu->dialog)
        press_in_dialog(menu, key);
    else if (*menu->review.box_id)
        review_press(menu, key);
    else
        press_in_list(menu, key);
}

void action_settle_dialog(struct menu *menu)
{
    if (menu->dialog && *menu->target && !listing_find(&menu->listing, menu->target))
        menu->dialog = DIALOG_NONE;
    if (!listing_find(&menu->listing, menu->review.box_id))
        review_close(&menu->review);
    if (!menu->dialog && menu->failures.len)
        action_open_dialog(menu, DIALOG_FAILURE, NULL);
}
