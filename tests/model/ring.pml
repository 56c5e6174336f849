/* ring.pml - the protocol between threads and the drainer, for spin. test_model.py runs it.
 *
 * It follows lib/record/{thread.h,space.c,ring.c} and lib/drain/{drainer,roster,transcode}.c, and
 * each inline has the name of its function. A step is at most one access that another process
 * could race with. A producer is a process with one thread. It may die before any step, and so may
 * the drainer, whose successor keeps only what is in the arena and the file. The drain lock lets
 * one drainer run at a time, so one proctype plays them all.
 *
 * Checked:
 *   - what is committed holds each producer's records once, in order and without a gap;
 *   - a closed trace holds every record that was published;
 *   - a block is taken only when no commit, ring or producer still needs it, and is freed once;
 *   - only a block that nobody needs loses its memory, and none is written without memory;
 *   - the drainer never meets a word that makes no sense.
 *
 * Memory is sequentially consistent. Each FLAW_ macro makes a reordering or an omission that the
 * code's releases and its order of stores exist to prevent, and must break a check.
 *
 * Set PRODUCERS, RINGS, BLOCKS, RECORDS (for each producer) and DEATHS (of the drainer).
 */
#define WORDS 2 /* in a block; the last stays free for NEXT */
#define TOTAL (PRODUCERS * RECORDS)

#define NEXT 128 /* plus a block */
#define RECORD(producer, number) ((producer) * 16 + (number)) /* numbered from 1 */
#define IS_RECORD(word) ((word) && (word) < NEXT)
#define AUTHOR(word) ((word) / 16)
#define NUMBER(word) ((word) % 16)

#define DRAINER 2
#define NOBODY 3

#define FREE 0
#define CLAIMED 1
#define LIVE 2

/* The arena */
typedef Ring { byte state, head, process, stamp[2], tail[2] }
Ring ring[RINGS];
byte word[BLOCKS * WORDS], blocks_used, generation = 1, length_at[2];
bool block_free[BLOCKS], unbacked[BLOCKS];
bool discarded[BLOCKS]; /* the kernel has no memory for it */

/* The file, and the kernel's view of who lives */
byte file[2 * TOTAL], file_size;
bool dead[PRODUCERS];
chan kill = [0] of { byte }; /* a producer's number, or DRAINER */

/* For the checks only */
byte published[PRODUCERS], committed[PRODUCERS];
byte writing_in[PRODUCERS]; /* a block, plus one */
hidden byte h;

#define CURRENT(r) (ring[r].stamp[1] <= generation && \
                    (ring[r].stamp[0] > generation || ring[r].stamp[1] > ring[r].stamp[0]))

inline check_unneeded(b) {
    for (h : b * WORDS .. b * WORDS + WORDS - 1) {
        assert(!IS_RECORD(word[h]) || NUMBER(word[h]) <= committed[AUTHOR(word[h])] ||
               NUMBER(word[h]) > published[AUTHOR(word[h])])
    }
    for (h : 0 .. RINGS - 1) {
        assert(ring[h].state != LIVE || ring[h].tail[CURRENT(h)] / WORDS != b)
    }
    for (h : 0 .. PRODUCERS - 1) { assert(writing_in[h] != b + 1) }
}

#define ANY(blocks) (blocks[0] || blocks[1] || blocks[BLOCKS - 1])

/* Takes the lowest free block, or the lowest unbacked one, or grows, or waits. Giving up is, to
 * the drainer, like dying. */
#define LOWEST(blocks) (blocks[0] -> 0 : (blocks[1] -> 1 : BLOCKS - 1))
inline obtain_block() {
    d_step {
        ANY(block_free) || ANY(unbacked) || blocks_used < BLOCKS;
        if
        :: ANY(block_free) -> block = LOWEST(block_free); block_free[block] = false
        :: !ANY(block_free) && ANY(unbacked) ->
            block = LOWEST(unbacked); unbacked[block] = false; discarded[block] = false
        :: else -> block = blocks_used; blocks_used++
        fi;
        assert(!discarded[block]);
        check_unneeded(block);
        writing_in[me] = block + 1
    }
}

inline ring_open() {
#ifdef FLAW_LIVE_BEFORE_SET_UP
    ring[mine].state = LIVE;
#endif
    d_step { ring[mine].head = block * WORDS; ring[mine].process = me; cursor = block * WORDS }
    d_step { ring[mine].tail[0] = cursor; ring[mine].stamp[0] = 1 }
    ring[mine].stamp[1] = 0;
    ring[mine].state = LIVE
}

inline room_for() {
    obtain_block();
#ifdef FLAW_HEAD_BEFORE_NEXT
    ring[mine].head = block * WORDS;
#endif
    word[cursor] = NEXT + block;
    d_step { cursor = block * WORDS; ring[mine].head = cursor }
}

inline fast_store() {
#ifdef FLAW_HEAD_BEFORE_RECORD
    ring[mine].head = cursor + 1;
#endif
    word[cursor] = RECORD(me, published[me] + 1);
    d_step { cursor++; ring[mine].head = cursor; published[me]++ }
}

proctype producer(byte me) {
    byte mine, block, cursor;
    {
        d_step {
            ring[0].state == FREE || ring[RINGS - 1].state == FREE;
            mine = (ring[0].state == FREE -> 0 : RINGS - 1);
            ring[mine].state = CLAIMED
        }
        obtain_block();
        ring_open();
        do
        :: published[me] < RECORDS && cursor % WORDS == WORDS - 1 -> room_for()
        :: published[me] < RECORDS && cursor % WORDS != WORDS - 1 -> fast_store()
        od
    } unless atomic {
        kill ? eval(me);
        dead[me] = true; writing_in[me] = 0; mine = 0; block = 0; cursor = 0
    }
}

/* What dies with a drainer */
typedef Source { bool followed, moved, current; byte process, head, tail }
Source source[RINGS];
bool seen_dead[PRODUCERS], finished[PRODUCERS], spent[BLOCKS], changed, closing;
byte chunk[TOTAL], chunk_size, length, r, i;

inline restore_file() {
    d_step {
        length = length_at[generation % 2];
        assert(length <= file_size);
#ifdef FLAW_TORN_TAIL_KEPT
        length = file_size;
#endif
        for (h : length .. 2 * TOTAL - 1) { file[h] = 0 }
        file_size = length
    }
}

inline roster_watch() {
    d_step { for (h : 0 .. PRODUCERS - 1) { seen_dead[h] = dead[h] } }
}

inline follow() {
#ifndef FLAW_UNCOMMITTED_CHECKPOINT_KEPT
    for (h : 0 .. 1) { ring[r].stamp[h] = (ring[r].stamp[h] > generation -> 0 : ring[r].stamp[h]) }
#endif
    source[r].current = ring[r].stamp[1] > ring[r].stamp[0];
    source[r].tail = ring[r].tail[source[r].current];
    source[r].process = ring[r].process;
    source[r].followed = true
}

inline roster_update() {
    do
    :: d_step { r < RINGS && !source[r].followed && ring[r].state == LIVE; follow() }
    :: d_step { r < RINGS && !source[r].followed && ring[r].state != LIVE; r++ }
    :: d_step { r < RINGS && source[r].followed; source[r].head = ring[r].head; r++ }
    :: d_step { r == RINGS; r = 0 } break
    od
}

inline transcode() {
    assert(word[source[r].tail]);
    if
    :: word[source[r].tail] >= NEXT ->
        assert(source[r].tail / WORDS != source[r].head / WORDS);
        spent[source[r].tail / WORDS] = true;
        source[r].tail = (word[source[r].tail] - NEXT) * WORDS
    :: else ->
        chunk[chunk_size] = word[source[r].tail];
        chunk_size++;
        source[r].tail++
    fi;
    source[r].moved = true;
    changed = true
}

/* A record at a time, so that a death can tear it. */
inline write_chunk() {
    do
    :: d_step { i < chunk_size; file[length] = chunk[i]; chunk[i] = 0; i++; length++;
                file_size = length }
    :: d_step { i == chunk_size; i = 0; chunk_size = 0 } break
    od
}

inline roster_checkpoint(stamped) {
    do
    :: d_step {
           source[0].moved || source[RINGS - 1].moved;
           i = !source[0].moved;
           source[i].moved = false;
           source[i].current = !source[i].current;
           ring[i].tail[source[i].current] = source[i].tail
       }
       d_step { ring[i].stamp[source[i].current] = stamped; i = 0 }
    :: else -> break
    od
}

inline store_generation() {
    length_at[(generation + 1) % 2] = length + chunk_size;
    d_step {
        generation++;
        changed = false;
        for (h : 0 .. PRODUCERS - 1) { committed[h] = 0 }
        for (h : 1 .. length) {
            committed[AUTHOR(file[h - 1])]++;
            assert(NUMBER(file[h - 1]) == committed[AUTHOR(file[h - 1])])
        }
        skip
    }
}

inline free_block(b) {
    assert(!block_free[b]);
    block_free[b] = true
}

inline free_spent() {
    do
    :: d_step {
           ANY(spent);
           h = (spent[0] -> 0 : (spent[1] -> 1 : 2));
           spent[h] = false;
           free_block(h)
       }
    :: else -> break
    od
}

inline discard(b) {
    check_unneeded(b);
    discarded[b] = true;
    for (h : b * WORDS .. b * WORDS + WORDS - 1) { word[h] = 0 }
    skip
}

/* The code takes the highest free blocks, and several at once. */
inline blocks_trim() {
#ifdef FLAW_DISCARDED_WHILE_FREE
    d_step { ANY(block_free); i = LOWEST(block_free) }
#else
    d_step { ANY(block_free); i = (block_free[BLOCKS - 1] -> BLOCKS - 1 : block_free[1]);
             block_free[i] = false }
#endif
#ifdef FLAW_UNBACKED_BEFORE_DISCARD
    unbacked[i] = true;
#endif
    d_step { discard(i) }
    d_step { unbacked[i] = true; i = 0 }
}

inline forget_source(n) {
    source[n].followed = false; source[n].moved = false; source[n].current = 0;
    source[n].process = 0; source[n].head = 0; source[n].tail = 0
}

#define RETIRING(n) (source[n].followed && finished[source[n].process])
#define ANY_RETIRING (RETIRING(0) || RETIRING(RINGS - 1))

inline roster_retire() {
    do
#ifdef FLAW_BLOCK_FREED_BEFORE_RING
    :: d_step { ANY_RETIRING; i = !RETIRING(0); free_block(source[i].tail / WORDS) }
       d_step { ring[i].state = FREE; forget_source(i); i = 0 }
#else
    :: d_step { ANY_RETIRING; i = !RETIRING(0); ring[i].state = FREE }
       d_step { free_block(source[i].tail / WORDS); forget_source(i); i = 0 }
#endif
    :: else -> break
    od
}

inline commit() {
#if defined(FLAW_FREED_BEFORE_COMMIT)
    write_chunk(); roster_checkpoint(generation + 1); free_spent(); store_generation();
#elif defined(FLAW_COMMIT_BEFORE_CHUNK)
    roster_checkpoint(generation + 1); store_generation(); write_chunk(); free_spent();
#elif defined(FLAW_COMMIT_BEFORE_CHECKPOINT)
    write_chunk(); store_generation(); roster_checkpoint(generation); free_spent();
#else
    write_chunk(); roster_checkpoint(generation + 1); store_generation(); free_spent();
#endif
    roster_retire()
}

/* A commit may come after any record. One with nothing new would only raise the generation, and is
 * left out to keep that finite. */
inline pass() {
#ifdef FLAW_HEADS_BEFORE_WATCH
    roster_update(); roster_watch();
#else
    roster_watch(); roster_update();
#endif
    do
    :: d_step { r < RINGS && source[r].tail != source[r].head; transcode() }
    :: d_step { r < RINGS && source[r].tail == source[r].head; r++ }
    :: d_step {
           r == RINGS;
           r++;
           for (h : 0 .. PRODUCERS - 1) { finished[h] = seen_dead[h] }
           changed = changed || ANY_RETIRING
       }
    :: changed -> commit()
    :: d_step { r > RINGS && !(closing && changed); r = 0 } break
    od
}

inline die() {
    for (h : 0 .. RINGS - 1) { forget_source(h) }
    for (h : 0 .. PRODUCERS - 1) { seen_dead[h] = false; finished[h] = false }
    for (h : 0 .. BLOCKS - 1) { spent[h] = false }
    for (h : 0 .. TOTAL - 1) { chunk[h] = 0 }
    changed = false; closing = false; chunk_size = 0; length = 0; r = 0; i = 0
}

inline close_trace() {
    assert(file_size == length_at[generation % 2]);
    for (h : 0 .. PRODUCERS - 1) { assert(committed[h] == published[h]) }
    skip
}

proctype drainer() {
    byte deaths;
take:
    {
        restore_file();
        do
        :: d_step { !closing; closing = dead[0] && dead[PRODUCERS - 1] } pass()
        :: blocks_trim()
        :: d_step { closing; close_trace() } break
        od
    } unless atomic {
        kill ? eval((deaths < DEATHS -> DRAINER : NOBODY));
        d_step { die(); deaths++ }
        goto take
    }
}

init {
    atomic {
        assert(PRODUCERS <= 2 && RINGS <= 2 && BLOCKS >= 2 && BLOCKS <= 3);
        run drainer();
        for (i : 0 .. PRODUCERS - 1) { run producer(i) }
        i = 0
    }
end:
    do
    :: kill ! 0
    :: kill ! PRODUCERS - 1
    :: kill ! DRAINER
    od
}
