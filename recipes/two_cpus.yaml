# accelerate launch --config_file recipes/two_cpus.yaml recipes/cnn_mnist.py
#
# MULTI_CPU would need MPI. MULTI_GPU starts the processes through torch, and without a GPU the
# recipes join them over gloo.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_processes: 2
num_machines: 1
main_process_ip: 127.0.0.1
mixed_precision: "no"
