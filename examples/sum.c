/* Sums one field of one event: sum TRACE EVENT FIELD */
#include <ctfkit/ctfkit.h>
#include <inttypes.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    ctk_error error = {CTK_ERR_ARGUMENT, .message = "usage: sum TRACE EVENT FIELD"};
    ctk_reader *reader = argc == 4 ? ctk_reader_open(argv[1], NULL, &error) : NULL;
    const ctk_lookup *lookup = reader ? ctk_reader_lookup(reader, argv[2], argv[3], &error) : NULL;

    int64_t sum = 0;
    for (ctk_batch batch; lookup && ctk_reader_next(reader, &batch, &error);) {
        /* An event that lacks the field reads as 0. */
        for (size_t i = 0; i < batch.count; i++)
            sum += ctk_event_signed(batch.events[i], ctk_lookup_field(lookup, batch.events[i]));
        for (size_t i = 0; i < batch.notice_count; i++)
            fprintf(stderr, "%s: %s\n", batch.notices[i].path, batch.notices[i].message);
    }
    ctk_reader_close(reader);

    if (error.status != CTK_OK)
        fprintf(stderr, "%s\n", error.message);
    else
        printf("%" PRId64 "\n", sum);
    return error.status != CTK_OK;
}
