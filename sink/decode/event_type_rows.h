/* Every event type, one row each. Whoever includes this defines ROW and RAW_SYSCALL first.
 *
 *   ROW(enumerator, stored number, name, the tracker's handler, members of struct event_type_row...)
 *   RAW_SYSCALL(stored number, name) is one that Falco knows, and of which we have only the numbers.
 *
 * The store holds the numbers, so none may change or be used again. A new type takes the next one, and may
 * stand anywhere here. */
/* clang-format off */
ROW(EVT_UNKNOWN, 0, "unknown", track_plain, .traits = 0)
ROW(EVT_OPEN, 1, "open", track_open, .message = 7, .trace = TRACE_ALWAYS | TRACE_EXIT | TRACE_TWIN,
    .traits = TYPE_IS_OPEN | TYPE_REVEALS_READ)
ROW(EVT_OPENAT, 2, "openat", track_open, .message = 7, .trace = TRACE_ALWAYS | TRACE_EXIT | TRACE_TWIN | TRACE_FD_PATH,
    .traits = TYPE_IS_OPEN | TYPE_REVEALS_READ)
ROW(EVT_CREAT, 3, "creat", track_open, .message = 7, .trace = TRACE_ALWAYS | TRACE_EXIT | TRACE_TWIN,
    .traits = TYPE_IS_OPEN | TYPE_REVEALS_READ)
ROW(EVT_CLOSE, 4, "close", track_close, .message = 8, .trace = TRACE_ALWAYS | TRACE_ENTER | TRACE_FD_PATH | TRACE_LEAN,
    .traits = TYPE_REVEALS_READ | TYPE_AT_ENTRY | TYPE_NOT_STORED)
ROW(EVT_READ, 5, "read", track_use, .message = 9, .trace = TRACE_IO,
    .traits = TYPE_IS_READ | TYPE_REVEALS_READ | TYPE_PARTLY_STORED)
ROW(EVT_PREAD, 6, "pread", track_use, .message = 9, .trace = TRACE_IO, .syscall = "pread64",
    .traits = TYPE_IS_READ | TYPE_REVEALS_READ | TYPE_PARTLY_STORED)
ROW(EVT_READV, 7, "readv", track_use, .message = 9, .trace = TRACE_IO,
    .traits = TYPE_IS_READ | TYPE_REVEALS_READ | TYPE_PARTLY_STORED)
ROW(EVT_PREADV, 8, "preadv", track_use, .message = 9, .trace = TRACE_IO,
    .traits = TYPE_IS_READ | TYPE_REVEALS_READ | TYPE_PARTLY_STORED)
ROW(EVT_PREADV2, 9, "preadv2", track_use, .message = 9, .trace = TRACE_IO,
    .traits = TYPE_IS_READ | TYPE_REVEALS_READ | TYPE_PARTLY_STORED)
ROW(EVT_WRITE, 10, "write", track_use, .message = 34, .trace = TRACE_IO,
    .traits = TYPE_IS_WRITE | TYPE_REVEALS_READ | TYPE_PARTLY_STORED)
ROW(EVT_PWRITE, 11, "pwrite", track_use, .message = 34, .trace = TRACE_IO, .syscall = "pwrite64",
    .traits = TYPE_IS_WRITE | TYPE_REVEALS_READ | TYPE_PARTLY_STORED)
ROW(EVT_WRITEV, 12, "writev", track_use, .message = 34, .trace = TRACE_IO,
    .traits = TYPE_IS_WRITE | TYPE_REVEALS_READ | TYPE_PARTLY_STORED)
ROW(EVT_PWRITEV, 13, "pwritev", track_use, .message = 34, .trace = TRACE_IO,
    .traits = TYPE_IS_WRITE | TYPE_REVEALS_READ | TYPE_PARTLY_STORED)
ROW(EVT_PWRITEV2, 14, "pwritev2", track_use, .message = 34, .trace = TRACE_IO,
    .traits = TYPE_IS_WRITE | TYPE_REVEALS_READ | TYPE_PARTLY_STORED)
ROW(EVT_EXECVE, 15, "execve", track_exec_call, .message = 11, .trace = TRACE_ALWAYS | TRACE_ENTER | TRACE_EXIT | TRACE_TWIN,
    .traits = TYPE_IS_EXEC | TYPE_ON_PROCESS | TYPE_AT_BOTH)
ROW(EVT_EXECVEAT, 16, "execveat", track_exec_call, .message = 11, .trace = TRACE_ALWAYS | TRACE_ENTER | TRACE_EXIT | TRACE_TWIN | TRACE_FD_PATH,
    .traits = TYPE_IS_EXEC | TYPE_ON_PROCESS | TYPE_AT_BOTH)
ROW(EVT_CLONE, 17, "clone", track_nothing, .message = 23, .traits = TYPE_ON_PROCESS | TYPE_FROM_SENTRY)
ROW(EVT_FORK, 18, "fork", track_nothing, .message = 29, .traits = TYPE_ON_PROCESS | TYPE_NEVER_REPORTED)
ROW(EVT_VFORK, 19, "vfork", track_nothing, .message = 29, .traits = TYPE_ON_PROCESS | TYPE_NEVER_REPORTED)
ROW(EVT_PROCEXIT, 20, "procexit", track_plain, .message = 4, .traits = TYPE_ON_PROCESS | TYPE_FROM_SENTRY)
ROW(EVT_SOCKET, 21, "socket", track_socket, .message = 12, .trace = TRACE_ALWAYS | TRACE_EXIT,
    .traits = TYPE_ON_NETWORK | TYPE_HAS_FILE)
ROW(EVT_SOCKETPAIR, 22, "socketpair", track_socketpair, .message = 33, .trace = TRACE_ALWAYS | TRACE_EXIT | TRACE_LEAN,
    .traits = TYPE_ON_NETWORK | TYPE_HAS_FILE | TYPE_NOT_STORED)
ROW(EVT_CONNECT, 23, "connect", track_connect, .message = 10, .trace = TRACE_ALWAYS | TRACE_ENTER | TRACE_EXIT | TRACE_FD_PATH,
    .traits = TYPE_ON_NETWORK | TYPE_HAS_FILE | TYPE_AT_BOTH)
ROW(EVT_BIND, 24, "bind", track_bind, .message = 24, .trace = TRACE_ALWAYS | TRACE_EXIT | TRACE_FD_PATH,
    .traits = TYPE_ON_NETWORK | TYPE_HAS_FILE)
ROW(EVT_LISTEN, 25, "listen", track_listen, .message = 37, .trace = TRACE_ALWAYS | TRACE_RAW,
    .traits = TYPE_ON_NETWORK | TYPE_HAS_FILE)
ROW(EVT_ACCEPT, 26, "accept", track_accept, .message = 25, .trace = TRACE_ALWAYS | TRACE_EXIT,
    .traits = TYPE_IS_ACCEPT | TYPE_ON_NETWORK | TYPE_HAS_FILE)
ROW(EVT_ACCEPT4, 27, "accept4", track_accept, .message = 25, .trace = TRACE_ALWAYS | TRACE_EXIT,
    .traits = TYPE_IS_ACCEPT | TYPE_ON_NETWORK | TYPE_HAS_FILE)
ROW(EVT_DUP, 28, "dup", track_dup, .message = 19, .trace = TRACE_IO,
    .traits = TYPE_IS_DUP | TYPE_REVEALS_READ | TYPE_PARTLY_STORED)
ROW(EVT_DUP2, 29, "dup2", track_dup, .message = 19, .trace = TRACE_IO,
    .traits = TYPE_IS_DUP | TYPE_REVEALS_READ | TYPE_PARTLY_STORED)
ROW(EVT_DUP3, 30, "dup3", track_dup, .message = 19, .trace = TRACE_IO,
    .traits = TYPE_IS_DUP | TYPE_REVEALS_READ | TYPE_PARTLY_STORED)
ROW(EVT_FCNTL, 31, "fcntl", track_fcntl, .message = 18, .trace = TRACE_IO,
    .traits = TYPE_REVEALS_READ | TYPE_NOT_STORED)
ROW(EVT_PIPE, 32, "pipe", track_pipe, .message = 17, .trace = TRACE_ALWAYS | TRACE_EXIT | TRACE_LEAN,
    .traits = TYPE_HAS_FILE | TYPE_NOT_STORED)
ROW(EVT_PIPE2, 33, "pipe2", track_pipe, .message = 17, .trace = TRACE_ALWAYS | TRACE_EXIT | TRACE_LEAN,
    .traits = TYPE_HAS_FILE | TYPE_NOT_STORED)
ROW(EVT_MMAP, 34, "mmap", track_use, .message = 36, .trace = TRACE_IO,
    .traits = TYPE_REVEALS_READ | TYPE_NOT_STORED)
ROW(EVT_CHDIR, 35, "chdir", track_chdir, .message = 13, .trace = TRACE_ALWAYS | TRACE_EXIT | TRACE_TWIN,
    .traits = 0)
ROW(EVT_FCHDIR, 36, "fchdir", track_chdir, .message = 13, .trace = TRACE_ALWAYS | TRACE_EXIT | TRACE_TWIN | TRACE_FD_PATH,
    .traits = 0)
ROW(EVT_CHROOT, 37, "chroot", track_chdir, .message = 21, .trace = TRACE_ALWAYS | TRACE_EXIT, .traits = 0)
ROW(EVT_SETUID, 38, "setuid", track_plain, .message = 14, .trace = TRACE_ALWAYS | TRACE_EXIT, .traits = 0)
ROW(EVT_SETGID, 39, "setgid", track_plain, .message = 14, .trace = TRACE_ALWAYS | TRACE_EXIT, .traits = 0)
ROW(EVT_SETRESUID, 40, "setresuid", track_plain, .message = 15, .trace = TRACE_ALWAYS | TRACE_EXIT,
    .traits = 0)
ROW(EVT_SETRESGID, 41, "setresgid", track_plain, .message = 15, .trace = TRACE_ALWAYS | TRACE_EXIT,
    .traits = 0)
ROW(EVT_SETSID, 42, "setsid", track_setsid, .message = 14, .trace = TRACE_ALWAYS | TRACE_EXIT, .traits = 0)
ROW(EVT_PTRACE, 43, "ptrace", track_plain, .message = 38, .trace = TRACE_RAW, .traits = 0)
ROW(EVT_PRLIMIT, 44, "prlimit", track_plain, .message = 16, .trace = TRACE_EXIT, .syscall = "prlimit64",
    .traits = TYPE_NOT_STORED)
ROW(EVT_EVENTFD, 45, "eventfd", track_eventfd, .message = 22, .trace = TRACE_EXIT,
    .traits = TYPE_HAS_FILE | TYPE_NOT_STORED)
ROW(EVT_EVENTFD2, 46, "eventfd2", track_eventfd, .message = 22, .trace = TRACE_EXIT,
    .traits = TYPE_HAS_FILE | TYPE_NOT_STORED)
ROW(EVT_SIGNALFD, 47, "signalfd", track_signalfd, .message = 20, .trace = TRACE_EXIT,
    .traits = TYPE_HAS_FILE | TYPE_NOT_STORED)
ROW(EVT_SIGNALFD4, 48, "signalfd4", track_signalfd, .message = 20, .trace = TRACE_EXIT,
    .traits = TYPE_HAS_FILE | TYPE_NOT_STORED)
ROW(EVT_TIMERFD_CREATE, 49, "timerfd_create", track_timerfd, .message = 26, .trace = TRACE_EXIT,
    .traits = TYPE_HAS_FILE | TYPE_NOT_STORED)
ROW(EVT_TIMERFD_SETTIME, 50, "timerfd_settime", track_use, .message = 27, .trace = TRACE_EXIT,
    .traits = TYPE_HAS_FILE | TYPE_NOT_STORED)
ROW(EVT_TIMERFD_GETTIME, 51, "timerfd_gettime", track_use, .message = 28, .trace = TRACE_EXIT,
    .traits = TYPE_HAS_FILE | TYPE_NOT_STORED)
ROW(EVT_INOTIFY_INIT, 52, "inotify_init", track_inotify, .message = 30, .trace = TRACE_EXIT,
    .traits = TYPE_HAS_FILE | TYPE_NOT_STORED)
ROW(EVT_INOTIFY_INIT1, 53, "inotify_init1", track_inotify, .message = 30, .trace = TRACE_EXIT,
    .traits = TYPE_HAS_FILE | TYPE_NOT_STORED)
ROW(EVT_INOTIFY_ADD_WATCH, 54, "inotify_add_watch", track_plain, .message = 31, .trace = TRACE_EXIT,
    .traits = TYPE_HAS_FILE | TYPE_NOT_STORED)
ROW(EVT_INOTIFY_RM_WATCH, 55, "inotify_rm_watch", track_use, .message = 32, .trace = TRACE_EXIT,
    .traits = TYPE_HAS_FILE | TYPE_NOT_STORED)
ROW(EVT_ARCH_PRCTL, 56, "arch_prctl", track_plain, .traits = TYPE_NOT_STORED)
ROW(EVT_SET_TID_ADDRESS, 57, "set_tid_address", track_plain, .traits = TYPE_NOT_STORED)
ROW(EVT_CONTAINER, 58, "container", track_plain, .traits = TYPE_IS_OURS)
ROW(EVT_SANDBOX_START, 59, "sandbox_start", track_plain, .traits = TYPE_IS_OURS)
ROW(EVT_SANDBOX_END, 60, "sandbox_end", track_plain, .traits = TYPE_IS_OURS)
ROW(EVT_GAP, 61, "gap", track_plain, .traits = TYPE_IS_OURS)
ROW(EVT_VIOLATION, 62, "violation", track_plain, .traits = TYPE_IS_OURS)
ROW(EVT_ANOMALY, 63, "anomaly", track_plain, .traits = TYPE_IS_OURS)
ROW(EVT_CLONE3, 85, "clone3", track_plain, .traits = TYPE_IS_RAW | TYPE_NEVER_REPORTED)
ROW(EVT_GETDENTS64, 144, "getdents64", track_folder_listing, .trace = TRACE_ALWAYS | TRACE_RAW,
    .traits = TYPE_IS_RAW | TYPE_NOT_STORED)
ROW(EVT_THREADS, 459, "threads", track_plain, .traits = TYPE_IS_OURS)
ROW(EVT_DNS, 460, "dns", track_plain, .traits = TYPE_IS_OURS | TYPE_ON_NETWORK | TYPE_HAS_FILE)
ROW(EVT_DATAGRAM, 461, "datagram", track_plain, .traits = TYPE_IS_OURS | TYPE_ON_NETWORK | TYPE_HAS_FILE)
ROW(EVT_UPLOAD, 462, "upload", track_plain, .traits = TYPE_IS_OURS | TYPE_ON_NETWORK | TYPE_HAS_FILE)
ROW(EVT_CALL, 463, "call", track_plain, .traits = TYPE_IS_OURS)
ROW(EVT_SCREEN, 464, "screen", track_plain, .traits = TYPE_IS_OURS)
ROW(EVT_OPENAT2, 270, "openat2", track_plain, .traits = TYPE_IS_RAW | TYPE_NEVER_REPORTED)

RAW_SYSCALL(64, "_newselect") RAW_SYSCALL(65, "_sysctl") RAW_SYSCALL(66, "access") RAW_SYSCALL(67, "acct")
RAW_SYSCALL(68, "add_key") RAW_SYSCALL(69, "adjtimex") RAW_SYSCALL(70, "alarm") RAW_SYSCALL(71, "asyncevent")
RAW_SYSCALL(72, "bdflush") RAW_SYSCALL(73, "bpf") RAW_SYSCALL(74, "brk") RAW_SYSCALL(75, "cachestat")
RAW_SYSCALL(76, "capget") RAW_SYSCALL(77, "capset") RAW_SYSCALL(78, "chmod") RAW_SYSCALL(79, "chown")
RAW_SYSCALL(80, "clock_adjtime") RAW_SYSCALL(81, "clock_getres") RAW_SYSCALL(82, "clock_gettime")
RAW_SYSCALL(83, "clock_nanosleep") RAW_SYSCALL(84, "clock_settime") RAW_SYSCALL(86, "close_range")
RAW_SYSCALL(87, "copy_file_range") RAW_SYSCALL(88, "cpu_hotplug") RAW_SYSCALL(89, "create_module")
RAW_SYSCALL(90, "delete_module") RAW_SYSCALL(91, "drop") RAW_SYSCALL(92, "epoll_create")
RAW_SYSCALL(93, "epoll_create1") RAW_SYSCALL(94, "epoll_ctl") RAW_SYSCALL(95, "epoll_ctl_old")
RAW_SYSCALL(96, "epoll_pwait") RAW_SYSCALL(97, "epoll_pwait2") RAW_SYSCALL(98, "epoll_wait")
RAW_SYSCALL(99, "epoll_wait_old") RAW_SYSCALL(100, "exit") RAW_SYSCALL(101, "exit_group")
RAW_SYSCALL(102, "faccessat") RAW_SYSCALL(103, "faccessat2") RAW_SYSCALL(104, "fadvise64")
RAW_SYSCALL(105, "fallocate") RAW_SYSCALL(106, "fanotify_init") RAW_SYSCALL(107, "fanotify_mark")
RAW_SYSCALL(108, "fchmod") RAW_SYSCALL(109, "fchmodat") RAW_SYSCALL(110, "fchmodat2")
RAW_SYSCALL(111, "fchown") RAW_SYSCALL(112, "fchownat") RAW_SYSCALL(113, "fdatasync")
RAW_SYSCALL(114, "fgetxattr") RAW_SYSCALL(115, "finit_module") RAW_SYSCALL(116, "flistxattr")
RAW_SYSCALL(117, "flock") RAW_SYSCALL(118, "fremovexattr") RAW_SYSCALL(119, "fsconfig")
RAW_SYSCALL(120, "fsetxattr") RAW_SYSCALL(121, "fsmount") RAW_SYSCALL(122, "fsopen")
RAW_SYSCALL(123, "fspick") RAW_SYSCALL(124, "fstat") RAW_SYSCALL(125, "fstat64")
RAW_SYSCALL(126, "fstatat64") RAW_SYSCALL(127, "fstatfs") RAW_SYSCALL(128, "fstatfs64")
RAW_SYSCALL(129, "fsync") RAW_SYSCALL(130, "ftruncate") RAW_SYSCALL(131, "futex")
RAW_SYSCALL(132, "futex_requeue") RAW_SYSCALL(133, "futex_wait") RAW_SYSCALL(134, "futex_waitv")
RAW_SYSCALL(135, "futex_wake") RAW_SYSCALL(136, "futimesat") RAW_SYSCALL(137, "get_kernel_syms")
RAW_SYSCALL(138, "get_mempolicy") RAW_SYSCALL(139, "get_robust_list") RAW_SYSCALL(140, "get_thread_area")
RAW_SYSCALL(141, "getcpu") RAW_SYSCALL(142, "getcwd") RAW_SYSCALL(143, "getdents")
RAW_SYSCALL(145, "getegid") RAW_SYSCALL(146, "geteuid")
RAW_SYSCALL(147, "getgid") RAW_SYSCALL(148, "getgroups") RAW_SYSCALL(149, "getitimer")
RAW_SYSCALL(150, "getpeername") RAW_SYSCALL(151, "getpgid") RAW_SYSCALL(152, "getpgrp")
RAW_SYSCALL(153, "getpid") RAW_SYSCALL(154, "getpmsg") RAW_SYSCALL(155, "getppid")
RAW_SYSCALL(156, "getpriority") RAW_SYSCALL(157, "getrandom") RAW_SYSCALL(158, "getresgid")
RAW_SYSCALL(159, "getresuid") RAW_SYSCALL(160, "getrlimit") RAW_SYSCALL(161, "getrusage")
RAW_SYSCALL(162, "getsid") RAW_SYSCALL(163, "getsockname") RAW_SYSCALL(164, "getsockopt")
RAW_SYSCALL(165, "gettid") RAW_SYSCALL(166, "gettimeofday") RAW_SYSCALL(167, "getuid")
RAW_SYSCALL(168, "getxattr") RAW_SYSCALL(169, "getxattrat") RAW_SYSCALL(170, "groupadded")
RAW_SYSCALL(171, "groupdeleted") RAW_SYSCALL(172, "idle") RAW_SYSCALL(173, "infra")
RAW_SYSCALL(174, "init_module") RAW_SYSCALL(175, "io_cancel") RAW_SYSCALL(176, "io_destroy")
RAW_SYSCALL(177, "io_getevents") RAW_SYSCALL(178, "io_pgetevents") RAW_SYSCALL(179, "io_setup")
RAW_SYSCALL(180, "io_submit") RAW_SYSCALL(181, "io_uring_enter") RAW_SYSCALL(182, "io_uring_register")
RAW_SYSCALL(183, "io_uring_setup") RAW_SYSCALL(184, "ioctl") RAW_SYSCALL(185, "ioperm")
RAW_SYSCALL(186, "iopl") RAW_SYSCALL(187, "ioprio_get") RAW_SYSCALL(188, "ioprio_set")
RAW_SYSCALL(189, "ipc") RAW_SYSCALL(190, "k8s") RAW_SYSCALL(191, "kcmp") RAW_SYSCALL(192, "kexec_file_load")
RAW_SYSCALL(193, "kexec_load") RAW_SYSCALL(194, "keyctl") RAW_SYSCALL(195, "kill")
RAW_SYSCALL(196, "landlock_add_rule") RAW_SYSCALL(197, "landlock_create_ruleset")
RAW_SYSCALL(198, "landlock_restrict_self") RAW_SYSCALL(199, "lchown") RAW_SYSCALL(200, "lgetxattr")
RAW_SYSCALL(201, "link") RAW_SYSCALL(202, "linkat") RAW_SYSCALL(203, "listmount")
RAW_SYSCALL(204, "listxattr") RAW_SYSCALL(205, "listxattrat") RAW_SYSCALL(206, "llistxattr")
RAW_SYSCALL(207, "llseek") RAW_SYSCALL(208, "lookup_dcookie") RAW_SYSCALL(209, "lremovexattr")
RAW_SYSCALL(210, "lseek") RAW_SYSCALL(211, "lsetxattr") RAW_SYSCALL(212, "lsm_get_self_attr")
RAW_SYSCALL(213, "lsm_list_modules") RAW_SYSCALL(214, "lsm_set_self_attr") RAW_SYSCALL(215, "lstat")
RAW_SYSCALL(216, "lstat64") RAW_SYSCALL(217, "madvise") RAW_SYSCALL(218, "map_shadow_stack")
RAW_SYSCALL(219, "mbind") RAW_SYSCALL(220, "membarrier") RAW_SYSCALL(221, "memfd_create")
RAW_SYSCALL(222, "memfd_secret") RAW_SYSCALL(223, "mesos") RAW_SYSCALL(224, "migrate_pages")
RAW_SYSCALL(225, "mincore") RAW_SYSCALL(226, "mkdir") RAW_SYSCALL(227, "mkdirat") RAW_SYSCALL(228, "mknod")
RAW_SYSCALL(229, "mknodat") RAW_SYSCALL(230, "mlock") RAW_SYSCALL(231, "mlock2") RAW_SYSCALL(232, "mlockall")
RAW_SYSCALL(233, "mmap2") RAW_SYSCALL(234, "modify_ldt") RAW_SYSCALL(235, "mount")
RAW_SYSCALL(236, "mount_setattr") RAW_SYSCALL(237, "move_mount") RAW_SYSCALL(238, "move_pages")
RAW_SYSCALL(239, "mprotect") RAW_SYSCALL(240, "mq_getsetattr") RAW_SYSCALL(241, "mq_notify")
RAW_SYSCALL(242, "mq_open") RAW_SYSCALL(243, "mq_timedreceive") RAW_SYSCALL(244, "mq_timedsend")
RAW_SYSCALL(245, "mq_unlink") RAW_SYSCALL(246, "mremap") RAW_SYSCALL(247, "mseal") RAW_SYSCALL(248, "msgctl")
RAW_SYSCALL(249, "msgget") RAW_SYSCALL(250, "msgrcv") RAW_SYSCALL(251, "msgsnd") RAW_SYSCALL(252, "msync")
RAW_SYSCALL(253, "multiplexer") RAW_SYSCALL(254, "munlock") RAW_SYSCALL(255, "munlockall")
RAW_SYSCALL(256, "munmap") RAW_SYSCALL(257, "name_to_handle_at") RAW_SYSCALL(258, "nanosleep")
RAW_SYSCALL(259, "newfstatat") RAW_SYSCALL(260, "nfsservctl") RAW_SYSCALL(261, "nice")
RAW_SYSCALL(262, "notification") RAW_SYSCALL(263, "oldfstat") RAW_SYSCALL(264, "oldlstat")
RAW_SYSCALL(265, "oldolduname") RAW_SYSCALL(266, "oldstat") RAW_SYSCALL(267, "olduname")
RAW_SYSCALL(268, "open_by_handle_at") RAW_SYSCALL(269, "open_tree") RAW_SYSCALL(271, "page_fault")
RAW_SYSCALL(272, "pause") RAW_SYSCALL(273, "pciconfig_iobase") RAW_SYSCALL(274, "pciconfig_read")
RAW_SYSCALL(275, "pciconfig_write") RAW_SYSCALL(276, "perf_event_open") RAW_SYSCALL(277, "personality")
RAW_SYSCALL(278, "pidfd_getfd") RAW_SYSCALL(279, "pidfd_open") RAW_SYSCALL(280, "pidfd_send_signal")
RAW_SYSCALL(281, "pivot_root") RAW_SYSCALL(282, "pkey_alloc") RAW_SYSCALL(283, "pkey_free")
RAW_SYSCALL(284, "pkey_mprotect") RAW_SYSCALL(285, "pluginevent") RAW_SYSCALL(286, "poll")
RAW_SYSCALL(287, "ppoll") RAW_SYSCALL(288, "prctl") RAW_SYSCALL(289, "process_madvise")
RAW_SYSCALL(290, "process_mrelease") RAW_SYSCALL(291, "process_vm_readv")
RAW_SYSCALL(292, "process_vm_writev") RAW_SYSCALL(293, "procinfo") RAW_SYSCALL(294, "pselect6")
RAW_SYSCALL(295, "query_module") RAW_SYSCALL(296, "quotactl") RAW_SYSCALL(297, "quotactl_fd")
RAW_SYSCALL(298, "readahead") RAW_SYSCALL(299, "readdir") RAW_SYSCALL(300, "readlink")
RAW_SYSCALL(301, "readlinkat") RAW_SYSCALL(302, "reboot") RAW_SYSCALL(303, "recv")
RAW_SYSCALL(304, "recvfrom") RAW_SYSCALL(305, "recvmmsg") RAW_SYSCALL(306, "recvmsg")
RAW_SYSCALL(307, "remap_file_pages") RAW_SYSCALL(308, "removexattr") RAW_SYSCALL(309, "removexattrat")
RAW_SYSCALL(310, "rename") RAW_SYSCALL(311, "renameat") RAW_SYSCALL(312, "renameat2")
RAW_SYSCALL(313, "request_key") RAW_SYSCALL(314, "restart_syscall") RAW_SYSCALL(315, "riscv_flush_icache")
RAW_SYSCALL(316, "riscv_hwprobe") RAW_SYSCALL(317, "rmdir") RAW_SYSCALL(318, "rseq")
RAW_SYSCALL(319, "rt_sigaction") RAW_SYSCALL(320, "rt_sigpending") RAW_SYSCALL(321, "rt_sigprocmask")
RAW_SYSCALL(322, "rt_sigqueueinfo") RAW_SYSCALL(323, "rt_sigreturn") RAW_SYSCALL(324, "rt_sigsuspend")
RAW_SYSCALL(325, "rt_sigtimedwait") RAW_SYSCALL(326, "rt_tgsigqueueinfo") RAW_SYSCALL(327, "rtas")
RAW_SYSCALL(328, "s390_guarded_storage") RAW_SYSCALL(329, "s390_pci_mmio_read")
RAW_SYSCALL(330, "s390_pci_mmio_write") RAW_SYSCALL(331, "s390_runtime_instr") RAW_SYSCALL(332, "s390_sthyi")
RAW_SYSCALL(333, "scapevent") RAW_SYSCALL(334, "sched_get_priority_max")
RAW_SYSCALL(335, "sched_get_priority_min") RAW_SYSCALL(336, "sched_getaffinity")
RAW_SYSCALL(337, "sched_getattr") RAW_SYSCALL(338, "sched_getparam") RAW_SYSCALL(339, "sched_getscheduler")
RAW_SYSCALL(340, "sched_rr_get_interval") RAW_SYSCALL(341, "sched_setaffinity")
RAW_SYSCALL(342, "sched_setattr") RAW_SYSCALL(343, "sched_setparam") RAW_SYSCALL(344, "sched_setscheduler")
RAW_SYSCALL(345, "sched_yield") RAW_SYSCALL(346, "seccomp") RAW_SYSCALL(347, "select")
RAW_SYSCALL(348, "semctl") RAW_SYSCALL(349, "semget") RAW_SYSCALL(350, "semop")
RAW_SYSCALL(351, "semtimedop") RAW_SYSCALL(352, "send") RAW_SYSCALL(353, "sendfile")
RAW_SYSCALL(354, "sendmmsg") RAW_SYSCALL(355, "sendmsg") RAW_SYSCALL(356, "sendto")
RAW_SYSCALL(357, "set_mempolicy") RAW_SYSCALL(358, "set_mempolicy_home_node")
RAW_SYSCALL(359, "set_robust_list") RAW_SYSCALL(360, "set_thread_area") RAW_SYSCALL(361, "setdomainname")
RAW_SYSCALL(362, "setfsgid") RAW_SYSCALL(363, "setfsuid") RAW_SYSCALL(364, "setgroups")
RAW_SYSCALL(365, "sethostname") RAW_SYSCALL(366, "setitimer") RAW_SYSCALL(367, "setns")
RAW_SYSCALL(368, "setpgid") RAW_SYSCALL(369, "setpriority") RAW_SYSCALL(370, "setregid")
RAW_SYSCALL(371, "setreuid") RAW_SYSCALL(372, "setrlimit") RAW_SYSCALL(373, "setsockopt")
RAW_SYSCALL(374, "settimeofday") RAW_SYSCALL(375, "setxattr") RAW_SYSCALL(376, "setxattrat")
RAW_SYSCALL(377, "sgetmask") RAW_SYSCALL(378, "shmat") RAW_SYSCALL(379, "shmctl") RAW_SYSCALL(380, "shmdt")
RAW_SYSCALL(381, "shmget") RAW_SYSCALL(382, "shutdown") RAW_SYSCALL(383, "sigaction")
RAW_SYSCALL(384, "sigaltstack") RAW_SYSCALL(385, "signal") RAW_SYSCALL(386, "signaldeliver")
RAW_SYSCALL(387, "sigpending") RAW_SYSCALL(388, "sigprocmask") RAW_SYSCALL(389, "sigreturn")
RAW_SYSCALL(390, "sigsuspend") RAW_SYSCALL(391, "socketcall") RAW_SYSCALL(392, "splice")
RAW_SYSCALL(393, "spu_create") RAW_SYSCALL(394, "spu_run") RAW_SYSCALL(395, "ssetmask")
RAW_SYSCALL(396, "stat") RAW_SYSCALL(397, "stat64") RAW_SYSCALL(398, "statfs") RAW_SYSCALL(399, "statfs64")
RAW_SYSCALL(400, "statmount") RAW_SYSCALL(401, "statx") RAW_SYSCALL(402, "stime")
RAW_SYSCALL(403, "subpage_prot") RAW_SYSCALL(404, "swapcontext") RAW_SYSCALL(405, "swapoff")
RAW_SYSCALL(406, "swapon") RAW_SYSCALL(407, "switch") RAW_SYSCALL(408, "switch_endian")
RAW_SYSCALL(409, "symlink") RAW_SYSCALL(410, "symlinkat") RAW_SYSCALL(411, "sync")
RAW_SYSCALL(412, "sync_file_range") RAW_SYSCALL(413, "sync_file_range2") RAW_SYSCALL(414, "syncfs")
RAW_SYSCALL(415, "sys_debug_setcontext") RAW_SYSCALL(416, "sysfs") RAW_SYSCALL(417, "sysinfo")
RAW_SYSCALL(418, "syslog") RAW_SYSCALL(419, "tee") RAW_SYSCALL(420, "tgkill") RAW_SYSCALL(421, "time")
RAW_SYSCALL(422, "timer_create") RAW_SYSCALL(423, "timer_delete") RAW_SYSCALL(424, "timer_getoverrun")
RAW_SYSCALL(425, "timer_gettime") RAW_SYSCALL(426, "timer_settime") RAW_SYSCALL(427, "timerfd")
RAW_SYSCALL(428, "times") RAW_SYSCALL(429, "tkill") RAW_SYSCALL(430, "tracer") RAW_SYSCALL(431, "truncate")
RAW_SYSCALL(432, "umask") RAW_SYSCALL(433, "umount") RAW_SYSCALL(434, "umount2") RAW_SYSCALL(435, "uname")
RAW_SYSCALL(436, "unlink") RAW_SYSCALL(437, "unlinkat") RAW_SYSCALL(438, "unshare")
RAW_SYSCALL(439, "uretprobe") RAW_SYSCALL(440, "uselib") RAW_SYSCALL(441, "useradded")
RAW_SYSCALL(442, "userdeleted") RAW_SYSCALL(443, "userfaultfd") RAW_SYSCALL(444, "ustat")
RAW_SYSCALL(445, "utime") RAW_SYSCALL(446, "utimensat") RAW_SYSCALL(447, "utimes")
RAW_SYSCALL(448, "vhangup") RAW_SYSCALL(449, "vm86") RAW_SYSCALL(450, "vmsplice") RAW_SYSCALL(451, "wait4")
RAW_SYSCALL(452, "waitid") RAW_SYSCALL(453, "waitpid") RAW_SYSCALL(454, "afs_syscall")
RAW_SYSCALL(455, "putpmsg") RAW_SYSCALL(456, "security") RAW_SYSCALL(457, "tuxcall")
RAW_SYSCALL(458, "vserver")
/* clang-format on */
#undef ROW
#undef RAW_SYSCALL
