extern "C" void annotated(void);

__global__ void kernel()
{
}

int main()
{
    annotated();
}
