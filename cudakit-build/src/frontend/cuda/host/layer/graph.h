// Capture and graphs, whose handles, enumerations and structs are the driver's.

API cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
    FORWARD(cuStreamBeginCapture, stream, static_cast<CUstreamCaptureMode>(mode));
}

API cudaStreamBeginCaptureToGraph(cudaStream_t stream, cudaGraph_t graph,
                                  const cudaGraphNode_t* dependencies,
                                  const cudaGraphEdgeData* edges, size_t count,
                                  cudaStreamCaptureMode mode) {
    static_assert(sizeof(cudaGraphEdgeData) == sizeof(CUgraphEdgeData));
    FORWARD(cuStreamBeginCaptureToGraph, stream, graph, dependencies,
            reinterpret_cast<const CUgraphEdgeData*>(edges), count,
            static_cast<CUstreamCaptureMode>(mode));
}

API cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
    FORWARD(cuStreamEndCapture, stream, graph);
}

API cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
    FORWARD(cuStreamIsCapturing, stream, reinterpret_cast<CUstreamCaptureStatus*>(status));
}

API cudaGraphCreate(cudaGraph_t* graph, unsigned flags) { FORWARD(cuGraphCreate, graph, flags); }

API cudaGraphDestroy(cudaGraph_t graph) { FORWARD(cuGraphDestroy, graph); }

API cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
    FORWARD(cuGraphGetNodes, graph, nodes, count);
}

API cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                  unsigned long long flags) {
    FORWARD(cuGraphInstantiateWithFlags, executable, graph, flags);
}

API cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned long long flags) {
    return cudaGraphInstantiateWithFlags(executable, graph, flags);
}

API cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
    FORWARD(cuGraphLaunch, executable, stream);
}

API cudaGraphExecUpdate(cudaGraphExec_t executable, cudaGraph_t graph,
                        cudaGraphExecUpdateResultInfo* result) {
    static_assert(sizeof(cudaGraphExecUpdateResultInfo) == sizeof(CUgraphExecUpdateResultInfo));
    FORWARD(cuGraphExecUpdate, executable, graph,
            reinterpret_cast<CUgraphExecUpdateResultInfo*>(result));
}

API cudaGraphExecDestroy(cudaGraphExec_t executable) { FORWARD(cuGraphExecDestroy, executable); }
