#include "project/git/programs.h"

#include "base/path.h"
#include "base/text.h"

#include <string.h>

// clang-format off
static const char *const command_keys[] = {
    "core.fsmonitor", "core.editor", "core.pager", "core.sshcommand", "core.gitproxy",
    "core.askpass", "core.alternaterefscommand", "sequence.editor", "pager.*", "hook.*.command",
    "filter.*.clean", "filter.*.smudge", "filter.*.process", "diff.external", "diff.*.command",
    "diff.*.textconv", "merge.*.driver", "difftool.*.cmd", "difftool.*.path", "mergetool.*.cmd",
    "mergetool.*.path", "guitool.*.cmd", "browser.*.cmd", "browser.*.path", "man.*.cmd",
    "man.*.path", "gpg.program", "gpg.*.program", "gpg.ssh.defaultkeycommand", "credential.helper",
    "credential.*.helper", "remote.*.uploadpack", "remote.*.receivepack", "interactive.difffilter",
    "trailer.*.cmd", "trailer.*.command", "tar.*.command", "gc.recentobjectshook", "imap.tunnel",
    "sendemail.*cmd", "sendemail.smtpserver", "uploadpack.packobjectshook", "submodule.*.update",
    "lfs.customtransfer.*.path", "lfs.extension.*.clean", "lfs.extension.*.smudge", "alias.*", NULL,
};

static const char *const interpreters[] = {
    "sh", "bash", "dash", "zsh", "python*", "node", "deno", "bun", "perl", "ruby", "php", "awk",
    "sed", "exec", "env", NULL,
};
// clang-format on

/* These are commands only with a leading `!`. */
static bool needs_mark(const char *key)
{
    return text_starts(key, "alias.") || text_starts(key, "submodule.");
}

/* Splits a command at blanks and at the shell's operators, and removes its quotes. */
static void split_words(const char *command, struct strv *words)
{
    autobuf struct buf word = {0};
    char quote = '\0';

    for (const char *at = command; *at; at++) {
        if (quote && *at == quote) {
            quote = '\0';
        } else if (!quote && strchr("\"'", *at)) {
            quote = *at;
        } else if (quote || !strchr(" \t\n;&|", *at)) {
            buf_add_char(&word, *at);
        } else {
            if (word.len)
                strv_add_owned(words, buf_take(&word));
            if (strchr(";&|\n", *at))
                strv_add(words, ";");
        }
    }

    if (word.len)
        strv_add_owned(words, buf_take(&word));
}

static void add_programs(const char *command, struct strv *programs)
{
    autostrv struct strv words = {0};
    split_words(command, &words);

    bool expects_program = true;
    bool expects_script = false;
    strv_each (word, &words) {
        if (text_is(word, ";")) {
            expects_program = true;
            expects_script = false;
            continue;
        }

        /* Variables and options may come before the name. */
        if (!expects_program || *word == '-' || strpbrk(word, "=$`%"))
            continue;

        if (expects_script || strchr(word, '/'))
            strv_add_unique(programs, word);
        expects_script = git_key_matches(path_name(word), interpreters);
        expects_program = expects_script;
    }
}

void git_list_programs(const struct git_config *config, struct strv *words)
{
    for (size_t i = 0; i < config->count; i++) {
        const struct git_entry *entry = &config->items[i];
        if (!git_key_matches(entry->key, command_keys))
            continue;

        if (*entry->value == '!')
            add_programs(entry->value + 1, words);
        else if (!needs_mark(entry->key))
            add_programs(entry->value, words);
    }
}
