#include "runtime/rank/output.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/channel/channel.h"
#include "runtime/rank/device.h"
#include "runtime/transport/transport.h"

enum { PIECE_SIZE = 1 << 20 };

static int captured = -1;

CUresult output_capture(size_t buffer_size)
{
    if (captured < 0) {
        captured = channel_file(NULL, 0);
        if (captured < 0)
            return CUDA_ERROR_OPERATING_SYSTEM;
        fcntl(captured, F_SETFL, O_APPEND);
        dup2(captured, STDOUT_FILENO);
    }
    size_t size = 0;
    cuda.cuCtxGetLimit(&size, CU_LIMIT_PRINTF_FIFO_SIZE);
    return size >= buffer_size ? CUDA_SUCCESS
                               : cuda.cuCtxSetLimit(CU_LIMIT_PRINTF_FIFO_SIZE, buffer_size);
}

/* Sends the output in pieces, of which the last is empty. Rank 0's own is in place already. */
static void send_own(char *piece)
{
    ssize_t size;
    off_t offset = 0;
    do {
        size = captured < 0 ? 0 : pread(captured, piece, PIECE_SIZE, offset);
        size = size < 0 ? 0 : size;
        offset += size;
        transport_wait(transport_send(0, &size, sizeof size));
        transport_wait(transport_send(0, piece, size));
    } while (size);
    if (offset && ftruncate(captured, 0) < 0)
        device_note(CUDA_ERROR_OPERATING_SYSTEM);
}

static void append_from(unsigned rank, char *piece)
{
    ssize_t size;
    do {
        transport_wait(transport_receive(rank, &size, sizeof size));
        transport_wait(transport_receive(rank, piece, size));
        fwrite(piece, 1, size, stdout);
    } while (size);
}

int output_gather(void)
{
    /* The driver prints when it is waited for, which a query does not count as. */
    cuda.cuStreamSynchronize(device.stream);
    fflush(stdout);
    char *piece = xcalloc(1, PIECE_SIZE);
    if (transport_rank() != 0)
        send_own(piece);
    for (unsigned rank = 1; transport_rank() == 0 && rank < transport_ranks(); rank++)
        append_from(rank, piece);
    free(piece);
    if (transport_rank() != 0)
        return -1;
    fflush(stdout);
    int all = captured;
    captured = -1;
    device_note(output_capture(0));
    return all;
}
