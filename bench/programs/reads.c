/* A loop of PAPI_read calls, as a library for python_reads.py. */
int read_often(int (*read)(int, long long *), int set, long count, long long *values)
{
    int status = 0;
    for (long i = 0; i < count && !status; i++)
        status = read(set, values);
    return status;
}
