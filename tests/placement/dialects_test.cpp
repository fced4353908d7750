/* The options, files and variables of scripts that were written for other launchers. */
#include "tests/placement/placement.h"

namespace
{

class Dialects : public Placement
{
protected:
    Dialects() { launcher = "mpiexec"; }
};

TEST_F(Dialects, WhatHasNoEffectGetsOneNoticeInAll)
{
    std::string job = "I_MPI_FABRICS=shm mpiexec --mca pml ob1 -mca btl ^openib -v -v -f nodes echo ran";
    scratch.write("nodes", "localhost ifhn=eth0\n");
    Outcome outcome = sh(job);
    EXPECT_EQ(outcome.out, "ran\n");
    EXPECT_THAT(outcome.err,
                MatchesRegex("rcoll: ignoring [^\n]*I_MPI_FABRICS[^\n]*, --mca pml, -mca btl, -v, "
                             "ifhn= in the hostfile\n"));
    EXPECT_EQ(output_of("RCOLL_QUIET=1 " + job + " 2>&1"), "ran\n");
    EXPECT_EQ(output_of("mpiexec -q -n 1 --mca pml ob1 printenv OMPI_MCA_pml 2>&1"), "ob1\n");
}

TEST_F(Dialects, ASitesVariablesForIntelMpiDoNotFailAJob)
{
    for (const std::string variable :
         {"I_MPI_PERHOST=allcores", "I_MPI_PERHOST=all", "I_MPI_HYDRA_BOOTSTRAP=pbsdsh"}) {
        Outcome outcome = sh(variable + " mpiexec -n 1 echo ran");
        EXPECT_EQ(outcome.out, "ran\n") << outcome;
        EXPECT_THAT(outcome.err, ContainsRegex("ignoring .*" + variable.substr(0, variable.find('='))));
    }
}

TEST_F(Dialects, WhatAlreadyHoldsGetsNoNotice)
{
    EXPECT_EQ(output_of("HYDRA_BOOTSTRAP=slurm HYDRA_LAUNCHER_EXTRA_ARGS=--external-launcher "
                        "OMPI_MCA_plm_slurm_args=--external-launcher mpiexec -n 1 --allow-run-as-root "
                        "--oversubscribe -genvall --mca rmaps_base_oversubscribe 1 true 2>&1"),
              "");
}

TEST_F(Dialects, TheRestIsRefusedWithAdvice)
{
    for (auto [options, message] : {
             std::pair{"-soft 2:8", "-soft is not supported; give the number of ranks with -n.*"},
             {"-arch sun", "-arch is not supported; .*--hosts"},
             {"-file job", "-file is not supported; .*--configfile"},
             {"--rankfile=ranks", "--rankfile is not supported; give each program its hosts.*"},
             {"--map-by seq", "--map-by is 'seq', but .* give each program its hosts.*"},
             {"-bind-to user:0,2", "-bind-to is 'user:0,2', but must be .*"},
             {"--output xml", "--output has 'xml', but takes only .*"},
             {"-launcher manual", "-launcher is 'manual', but must be one of .*"},
             {"--mca hwloc_base_binding_policy rack", "--mca hwloc_base_binding_policy is 'rack', .*"},
         })
        expect_failure(std::string("mpiexec ") + options + " true", 2, message);
    expect_failure("MPIEXEC_TIMEOUT=soon mpiexec true", 2,
                   "MPIEXEC_TIMEOUT is 'soon', but must be seconds .*");
    expect_failure("mpiexec --mca pml", 2, "--mca must be followed by KEY VALUE");
}

TEST_F(Dialects, VariablesAreDefaultsForTheCommandLine)
{
    scratch.write("nodes", "a:2\nb:2\n");
    EXPECT_EQ(hosts("", "HYDRA_HOST_FILE=nodes"), "a a b b");
    EXPECT_EQ(hosts("-H c", "HYDRA_HOST_FILE=nodes"), "c");
    EXPECT_EQ(hosts("", "HYDRA_HOST_FILE=nodes LSB_MCPU_HOSTS='c 1'"), "c");
    EXPECT_EQ(hosts("-f nodes", "OMPI_MCA_rmaps_base_mapping_policy=node"), "a b a b");
    EXPECT_EQ(hosts("-f nodes --map-by slot", "OMPI_MCA_rmaps_base_mapping_policy=node"), "a a b b");
    EXPECT_EQ(hosts("-f nodes -genv I_MPI_PERHOST 1"), "a b");
    EXPECT_EQ(cpus("-n 2 --mca hwloc_base_binding_policy none"), "any any");
    EXPECT_EQ(cpus("-n 2 -genv I_MPI_PIN_DOMAIN=core"), "0-1 8-9");
    EXPECT_EQ(output_of("mpiexec -n 1 --mca btl_tcp_if_include ib0 printenv RCOLL_TCP_INTERFACES"), "ib0\n");
    EXPECT_EQ(output_of("MPIEXEC_PORT_RANGE=9000:9100 mpiexec -n 1 printenv RCOLL_TCP_PORTS"), "9000-9100\n");
    std::string both = "HYDRA_IFACE=site RCOLL_TCP_INTERFACES=own mpiexec -n 1 ";
    EXPECT_EQ(output_of(both + "printenv RCOLL_TCP_INTERFACES"), "own\n");
    EXPECT_EQ(output_of(both + "-iface typed printenv RCOLL_TCP_INTERFACES"), "typed\n");

    launcher = "rdmarun";
    EXPECT_EQ(hosts("-f nodes", "I_MPI_PERHOST=1"), "a a b b");
}

TEST_F(Dialects, TheEnvironmentCanBeCutDown)
{
    install("show", R"(echo "$RDMARUN_RANK:$A:$AB:$C")");
    std::string start = "A=a AB=b C=c mpiexec ";
    EXPECT_THAT(lines(output_of(start + "-genvlist A,C show : -envall show : -envlist AB show")),
                UnorderedElementsAre("0:a::c", "1:a:b:c", "2:a:b:c"));
    EXPECT_THAT(lines(output_of(start + "-envnone -env C z show : show : -envnone -x AB show")),
                UnorderedElementsAre("0:::z", "1:a:b:c", "2::b:"));
    EXPECT_EQ(output_of("mpiexec -n 1 -genvnone --transport shm printenv RCOLL_TRANSPORT"), "shm\n");
    EXPECT_EQ(output_of("OMPI_MCA_schizo=ompi mpiexec -n 1 -genvnone printenv OMPI_MCA_schizo"), "ompi\n");
}

TEST_F(Dialects, APathIsSearchedFirst)
{
    install("solver", "echo usual");
    EXPECT_EQ(output_of("mkdir new; sed s/usual/new/ bin/solver >new/solver; chmod +x new/solver; "
                        "mpiexec -n 1 -path /no/where:$PWD/new solver"),
              "new\n");
}

TEST_F(Dialects, AConfigFileHasAProgramOnEachLine)
{
    install("show", R"(echo "$RDMARUN_RANK:$A:$B:$*")");
    scratch.write("job",
                  "\xEF\xBB\xBF# ocean and air\r\n-genv B b\r\n\r\n-n 2 -x A=a \\\r\n  show one#1 # two\r\n"
                  "-np 1 show $HOME *\r\n");
    for (const char *option : {"-configfile job", "--app job -x B=b"})
        EXPECT_THAT(lines(output_of(std::string("mpiexec ") + option)),
                    UnorderedElementsAre("0:a:b:one#1", "1:a:b:one#1", "2::b:$HOME *"));

    scratch.write("job", "-host c true\n-n 2 true\n");
    EXPECT_EQ(column("mpiexec --dry-run -H a,b -configfile job", 2), "c a b");
    expect_failure("mpiexec -configfile job true", 2,
                   "'true' was given, but the programs are to come from job");
    expect_failure("echo -np 0 true >job; mpiexec --app job", 2, "job: -np is '0', .*");
    expect_failure("echo -np 2 >job; mpiexec --app job", 2, "job has options that no program follows");
    expect_failure("echo --app job >job; mpiexec --app job", 2, "job: --app must be given only once.*");
    expect_failure("mpiexec --app /dev/null", 2, "/dev/null names no program");
}

TEST_F(Dialects, TheRemoteShellCanBeChosen)
{
    for (const char *name : {"hop", "ssh", "blaunch"})
        install(name, R"(echo "${0##*/} ${*:1:$#-2}" >log; exec "${@: -2}")");
    std::string job = " -H a true && cat log";
    EXPECT_EQ(output_of("mpiexec --mca plm_rsh_agent hop --mca plm_rsh_args '-p 22'" + job), "hop -p 22 a\n");
    EXPECT_THAT(output_of("mpiexec --mca plm_rsh_args '-p 22'" + job),
                MatchesRegex("ssh -T .*-p 22 .*BatchMode=yes .*ServerAliveInterval=.* a\n"));
    EXPECT_EQ(output_of("HYDRA_LAUNCHER_EXEC=hop mpiexec" + job), "hop a\n");
    EXPECT_EQ(output_of("mpiexec -bootstrap lsf" + job), "blaunch a\n");
    EXPECT_THAT(output_of("SLURM_JOB_ID=1 SLURM_JOB_NODELIST=a mpiexec -launcher ssh" + job),
                MatchesRegex("ssh .* a\n"));
    EXPECT_EQ(output_of("mpiexec -launcher fork -hosts a,b echo here"), "here\nhere\n");
}

TEST_F(Dialects, ATimeoutLimitsTheJob)
{
    for (const char *start :
         {"mpiexec --timeout 0.2", "MPIEXEC_TIMEOUT=0.2 mpiexec", "MPIEXEC_TIMEOUT=0.2 rdmarun"})
        expect_failure(std::string(start) + " -n 2 sleep 100", 124, ".* time limit .*");
    EXPECT_EQ(output_of("MPIEXEC_TIMEOUT=-1 mpiexec -n 1 --timeout 999 sh -c 'echo ${RCOLL_TIMEOUT-none}'"),
              "none\n");
}

TEST_F(Dialects, OutputFilesAreNamedAsTheirLauncherWould)
{
    install("talk", "echo out $RDMARUN_RANK; echo error $RDMARUN_RANK >&2");
    EXPECT_EQ(output_of("mpiexec -n 10 --output-filename 100% talk 2>&1 | wc -l"), "20\n");
    EXPECT_EQ(output_of("cat 100%/1/rank.07/{stdout,stderr}"), "out 7\nerror 7\n");
    EXPECT_EQ(output_of("mpiexec -n 2 --output-filename d:nojobid,nocopy talk 2>&1; cat d/rank.1/stdout"),
              "out 1\n");
    EXPECT_EQ(output_of("mpiexec -n 2 --output merge,file=f:nocopy talk 2>&1; sort f.1.1.out"),
              "error 1\nout 1\n");
    EXPECT_EQ(output_of("mpiexec -n 1 -outfile-pattern o.%r -prepend-pattern '%r> ' talk 2>&1; cat o.0"),
              "0> error 0\n0> out 0\n");
    EXPECT_EQ(output_of("mpiexec -n 1 --merge-stderr-to-stdout talk 2>/dev/null | sort"), "error 0\nout 0\n");
}

TEST_F(Dialects, TheMapIsShownBeforeTheJobRuns)
{
    EXPECT_THAT(output_of("mpiexec -n 1 --display-map echo ran"),
                MatchesRegex("rank +host.*\n0 .* echo\nran\n"));
}

} // namespace
