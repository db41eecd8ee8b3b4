/* Falco's fields that nothing in gVisor can feed. They load, and are always missing. */
#include "fields/field.h"

/* clang-format off */
#define ROW(text, its_type, its_flags) \
    {.name = (text), .type = (its_type), .flags = FIELD_TAKES_ARG | (its_flags), .help = "not available under gVisor"}
#define DOTTED(name) ROW(name, VALUE_TEXT, FIELD_DOTTED_ARG)
#define ABSENT(name, type) ROW(name, type, 0)
#define TEXT(name) ABSENT(name, VALUE_TEXT)
#define NUMBER(name) ABSENT(name, VALUE_NUMBER)
#define FLAG(name) ABSENT(name, VALUE_BOOL)
#define BYTES(name) ABSENT(name, VALUE_BYTES)

const struct field absent_fields[] = {
    TEXT("container.cni.json"), TEXT("container.healthcheck"),
    TEXT("container.ip"), TEXT("container.liveness_probe"), TEXT("container.readiness_probe"),
    NUMBER("evt.around"), TEXT("evt.asynctype"), BYTES("evt.buffer"), NUMBER("evt.count.error.file"),
    NUMBER("evt.count.error.memory"), NUMBER("evt.count.error.net"), NUMBER("evt.count.error.other"),
    NUMBER("evt.count.exit"), NUMBER("evt.cpu"), NUMBER("evt.deltatime"), NUMBER("evt.deltatime.ns"),
    NUMBER("evt.deltatime.s"), TEXT("evt.hostname"), FLAG("evt.is_syslog"), FLAG("evt.is_wait"),
    NUMBER("evt.latency"), TEXT("evt.latency.human"), NUMBER("evt.latency.ns"), NUMBER("evt.latency.s"),
    TEXT("evt.plugininfo"), TEXT("evt.pluginname"), NUMBER("evt.reltime"), NUMBER("evt.reltime.ns"),
    NUMBER("evt.reltime.s"), NUMBER("evt.wait_latency"), NUMBER("fd.dev"), NUMBER("fd.dev.major"),
    NUMBER("fd.dev.minor"), NUMBER("fd.ino"), FLAG("fd.is_lower_layer"), FLAG("fd.is_upper_layer"),
    TEXT("fd.uid"), TEXT("fdlist.cips"), TEXT("fdlist.cports"), TEXT("fdlist.names"), TEXT("fdlist.nums"),
    TEXT("fdlist.sips"), TEXT("fdlist.sports"), TEXT("fs.path.source"), TEXT("fs.path.sourceraw"),
    TEXT("fs.path.target"), TEXT("fs.path.targetraw"), TEXT("k8s.pod.cni.json"), TEXT("k8s.pod.ip"),
    TEXT("k8s.ns.id"), 
    TEXT("k8s.deployment.id"), DOTTED("k8s.deployment.label"), TEXT("k8s.deployment.labels"),
    NUMBER("proc.exe_ino.mtime"), NUMBER("proc.fdlimit"),
    NUMBER("proc.fdusage"), FLAG("proc.is_container_healthcheck"), FLAG("proc.is_container_liveness_probe"),
    FLAG("proc.is_container_readiness_probe"), FLAG("proc.is_exe_writable"), FLAG("proc.is_pgid_leader"),
    FLAG("proc.is_vpgid_leader"), NUMBER("proc.loginshellid"), NUMBER("proc.nchilds"),
    NUMBER("proc.nthreads"), NUMBER("proc.pgid"), TEXT("proc.pgid.exe"), TEXT("proc.pgid.exepath"),
    TEXT("proc.pgid.name"), NUMBER("proc.vmrss"), NUMBER("proc.vmsize"), NUMBER("proc.vmswap"),
    NUMBER("proc.vpgid"), TEXT("proc.vpgid.exe"), TEXT("proc.vpgid.exepath"), TEXT("proc.vpgid.name"),
    NUMBER("syslog.facility"), TEXT("syslog.facility.str"), TEXT("syslog.message"),
    NUMBER("syslog.severity"), TEXT("syslog.severity.str"), DOTTED("thread.cgroup"), TEXT("thread.cgroups"),
    NUMBER("thread.cpu"), NUMBER("thread.cpu.system"), NUMBER("thread.cpu.user"), NUMBER("thread.exectime"),
    NUMBER("thread.pfmajor"), NUMBER("thread.pfminor"), NUMBER("thread.totexectime"),
    NUMBER("thread.vmrss"), NUMBER("thread.vmsize"), TEXT("user.homedir"), NUMBER("user.loginuid"),
    TEXT("user.shell"),
    {0},
};
/* clang-format on */
