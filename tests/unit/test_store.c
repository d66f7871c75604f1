#include "base/files.h"
#include "base/io.h"
#include "project/snapshot/prune.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "unit.h"

enum {
    THREADS = 4,
    PUTS = 3000
};

static struct error err;
static struct places places;

static int set_up(void **state __attribute__((unused)))
{
    places.data = mkdtemp(xstrdup("/tmp/box-store-XXXXXX"));
    return places.data ? 0 : -1;
}

static int tear_down(void **state __attribute__((unused)))
{
    autofree char *data = TAKE(places.data);
    return tree_remove(AT_FDCWD, data);
}

static struct store *open_store(enum store_access access)
{
    struct store *store = store_open(&places, "/project", NULL, access, &err);
    assert_non_null(store);
    return store;
}

static void add(struct catalog *catalog, const char *path, uint32_t mode)
{
    catalog_add(catalog, &(struct entry){.path = path, .mode = mode});
}

static void save(struct store *store, const struct catalog *catalog)
{
    autoscope struct scope scope = {0};
    autosnapshot struct snapshot snapshot = {0};
    strv_add(&scope.roots, "");
    assert_int_equal(snapshot_save(store, SNAPSHOT_MANUAL, NULL, &scope, catalog, &snapshot, &err),
                     0);
}

static void add_file(struct store *store, struct catalog *catalog, const char *path,
                     const void *data, size_t len)
{
    struct entry entry = {.path = path, .mode = S_IFREG, .size = len};
    assert_int_equal(store_put(store, data, len, &entry.digest, &err), 0);
    catalog_add(catalog, &entry);
}

TEST(a_folder_is_followed_by_what_it_holds_and_the_last_of_a_path_wins)
{
    static const char *const order[] = {"", "a", "a/z", "a\1", "a.b", "\xff", "/a"};
    autocatalog struct catalog catalog = {0};
    for (size_t i = COUNT(order); i--;) {
        add(&catalog, order[i], S_IFREG);
        add(&catalog, order[i], S_IFDIR);
    }
    catalog_sort(&catalog);
    assert_int_equal(catalog.count, COUNT(order));
    for (size_t i = 0; i < COUNT(order); i++) {
        assert_ptr_equal(catalog_find(&catalog, order[i]), &catalog.entries[i]);
        assert_int_equal(catalog.entries[i].mode, S_IFDIR);
    }
}

static bool decodes(const char *first, uint32_t mode, const char *second)
{
    autocatalog struct catalog catalog = {0}, decoded = {0};
    autobuf struct buf bytes = {0};
    add(&catalog, first, mode);
    add(&catalog, second, S_IFREG);
    catalog_encode(&catalog, &bytes);
    for (size_t len = 0; len < bytes.len; len++)
        assert_int_equal(catalog_decode(bytes.data, len, &decoded, &err), -1);
    return catalog_decode(bytes.data, bytes.len, &decoded, &err) == 0;
}

TEST(decoding_refuses_what_could_lead_a_restore_astray)
{
    static const char *const bad[] = {"a/..", "a/../b", "a/./b", "a//b", "a/", "/", "a", "A"};
    assert_true(decodes("a", S_IFDIR, "a/..."));
    assert_true(decodes("a", S_IFLNK, "ab"));
    assert_false(decodes("a", S_IFLNK, "a/b"));
    assert_false(decodes("", S_IFLNK, "b"));
    assert_false(decodes("a", S_IFIFO, "b"));
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_false(decodes("a", S_IFDIR, bad[i]));
    autocatalog struct catalog catalog = {0};
    assert_int_equal(catalog_decode("BOXC\2\0\0\0\0\0\0\0", 12, &catalog, &err), -1);
    assert_non_null(strstr(err.text, "upgrade"));
}

TEST(contents_can_be_read_at_once_and_vanish_without_a_snapshot)
{
    static const size_t sizes[] = {0, 1, (1 << 20) - 1, 1 << 20, (1 << 20) + 1};
    autofree char *zeros = xalloc(2 << 20);
    struct digest digests[COUNT(sizes)];
    autostore struct store *store = open_store(STORE_WRITE);
    save(store, &(struct catalog){0});
    for (size_t i = 0; i < COUNT(sizes); i++) {
        autoclose int fd = io_memory_file(zeros, sizes[i]);
        autobuf struct buf back = {0};
        uint64_t size;
        assert_int_equal(store_put_fd(store, fd, &digests[i], &size, &err), 0);
        assert_int_equal(store_read(store, &digests[i], sizes[i], &back, &err), 0);
        assert_true(size == sizes[i] && back.len == size);
        assert_memory_equal(digests[i].bytes, digest_of(zeros, size).bytes, DIGEST_SIZE);
    }
    store_release(&store);
    store = open_store(STORE_READ);
    for (size_t i = 1 /* the empty catalog has empty contents */; i < COUNT(sizes); i++) {
        assert_int_equal(store_verify(store, &digests[i], &err), -1);
        assert_int_equal(err.code, EBADMSG);
    }
}

/* Together more than one pack holds. */
static struct digest numbered(struct store *store, int number)
{
    char data[30000] = "";
    struct digest digest;
    struct error own;
    snprintf(data, sizeof(data), "%d", number);
    if (!store)
        return digest_of(data, sizeof(data));
    if (store_put(store, data, sizeof(data), &digest, &own) < 0 ||
        store_verify(store, &digest, &own) < 0)
        abort();
    return digest;
}

static void *put_numbered(void *store)
{
    for (int i = 0; i < PUTS; i++)
        numbered(store, i);
    return NULL;
}

TEST(threads_that_put_the_same_contents_store_them_once)
{
    autostore struct store *store = open_store(STORE_WRITE);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, put_numbered, store), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    save(store, &(struct catalog){0});
    store_release(&store);
    store = open_store(STORE_READ);
    assert_in_range(prune_measure(store), 1, PUTS * 31000);
    for (int i = 0; i < PUTS; i++) {
        struct digest digest = numbered(NULL, i);
        assert_int_equal(store_verify(store, &digest, &err), 0);
    }
}

TEST(a_reader_can_load_a_snapshot_that_was_saved_after_it_began)
{
    autostore struct store *writer = open_store(STORE_WRITE), *reader = open_store(STORE_READ);
    autocatalog struct catalog catalog = {0}, loaded = {0};
    autosnapshot struct snapshot snapshot = {0};
    add_file(writer, &catalog, "late", "late", 4);
    assert_false(store_has(reader, &catalog.entries[0].digest));
    save(writer, &catalog);
    assert_int_equal(snapshot_find(reader, NULL, &snapshot, &err), 0);
    assert_int_equal(snapshot_load(reader, &snapshot, &loaded, &err), 0);
    assert_int_equal(store_verify(reader, &loaded.entries[0].digest, &err), 0);
}

TEST(a_file_that_equals_a_stored_catalog_hides_nothing_from_reclaiming)
{
    autostore struct store *store = open_store(STORE_WRITE);
    autocatalog struct catalog first = {0}, second = {0};
    autosnapshots struct snapshots all = {0};
    autobuf struct buf encoded = {0};
    add_file(store, &second, "precious", "precious", 8);
    catalog_encode(&second, &encoded);
    add_file(store, &first, "twin", encoded.data, encoded.len);
    save(store, &first);
    save(store, &second);
    struct error problem;
    assert_int_equal(snapshot_list(store, &all, &err), 0);
    assert_int_equal(prune_remove(store, &all, (bool[2]){false, false}, NULL, &problem, &err), 0);
    assert_string_equal(problem.text, "");
    assert_int_equal(store_verify(store, &second.entries[0].digest, &err), 0);
}

#define WITH_STORE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_folder_is_followed_by_what_it_holds_and_the_last_of_a_path_wins),
        cmocka_unit_test(decoding_refuses_what_could_lead_a_restore_astray),
        WITH_STORE(contents_can_be_read_at_once_and_vanish_without_a_snapshot),
        WITH_STORE(threads_that_put_the_same_contents_store_them_once),
        WITH_STORE(a_reader_can_load_a_snapshot_that_was_saved_after_it_began),
        WITH_STORE(a_file_that_equals_a_stored_catalog_hides_nothing_from_reclaiming),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
