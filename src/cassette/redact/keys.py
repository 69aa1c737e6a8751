"""The formats of providers' keys: each prefix, and a pattern for what follows it.

Keys that are meant to be public, such as Stripe's `pk_`, are left out. So is a prefix that ends an
everyday word or is common in base64, since every text would then have to be looked at closely.
"""

ALNUM = rb"[A-Za-z0-9]"
BASE64 = rb"[A-Za-z0-9+/]"
HEX = rb"[0-9a-fA-F]"
_RUN = rb"[A-Za-z0-9_-]"


def _each(prefixes: str, rest: bytes) -> dict[bytes, bytes]:
    return dict.fromkeys(prefixes.encode().split(), rest)


# Nothing but a key starts like these, so the provider is free to change what follows.
_TELLING_PREFIXES = """
    AIK_CI_ AIK_SECRET_ apify_api_ AstraCS: bb_live_ CCDB1_ CCIPAT_ CLOJARS_ dckr_oat_ dckr_pat_
    duffel_live_ duffel_test_ dvc_server_ figd_ fio-u- FLWSECK- FLWSECK_TEST- GOCSPX- HRKU-
    mdb_sa_sk_ mercury_production_ os_v2_app_ os_v2_org_ pdl_live_apikey_ pdl_sdbx_apikey_ PMAK-
    polar_at_ polar_oat_ polar_pat_ ramp_sec_ samsara_api_ shippo_live_ shippo_test_ sq0atp-
    sq0csp- SWMTKN-1- vtwn_ wandb_v1_ xkeysib- xsmtpsib- zpka_ $aact_prod_ $aact_hmlg_
    api_live. api_live_ca. api_live_us. persona_production_ s-s4t2af- s-s4t2ud-
"""
_GITLAB = "glpat- glagent- glcbt- gldt- glffct- glft- glimt- gloas- glptt- glrt- glsoat- GR1348941"

KEY_FORMATS = {
    **_each(_TELLING_PREFIXES, _RUN + rb"{20,}"),
    # Models and agents' tools
    b"sk-": rb"(?!(?:[a-z]{3,}-){3})%s{20,}" % _RUN,
    b"csk-": rb"[a-z0-9]{32,}",
    b"gsk_": ALNUM + rb"{20,}",
    b"tvly-": rb"(?:dev-|prod-)?%s{20,}" % ALNUM,
    b"ek_": rb"[0-9a-f]{32,}",
    b"cog_": rb"[a-z2-7]{52}",
    b"apk_": rb"(?:user_)?%s{80,}+={0,2}" % BASE64,
    **_each("xai- pplx- hf_ api_org_ r8_ rpa_ llx-", ALNUM + rb"{30,}"),
    **_each("nvapi- tgp_v1_ jina_", _RUN + rb"{32,}"),
    **_each("lsv2_ pcsk_", rb"\w{30,}"),
    **_each("dapi fc-", rb"[0-9a-f]{32}(?:-\d\b)?(?!\.\w)"),
    # Google, AWS and Microsoft
    b"AIza": _RUN + rb"{30,45}",
    b"AQ.": rb"A%s{30,}" % _RUN,
    b"ya29.": rb"[\w.-]{19,}[\w-]",
    b"1//0": _RUN + rb"{40,}",
    b"AKIA": rb"[A-Z0-9]{16}",
    b"ASIA": rb"(?=[A-Z]{0,15}[0-9])[A-Z0-9]{16}",
    b"ABSK": rb"(?:QmVkcm9ja0FQSUtleS%s{20,}+|%s{60,200}+)={0,2}+" % (BASE64, BASE64),
    b"bedrock-api-key-": BASE64 + rb"{40,}={0,2}",
    # Code, packages and builds
    **_each("ghp_ gho_ ghs_ ghu_ ghr_ npm_", ALNUM + rb"{30,}"),
    b"github_pat_": rb"\w{30,}",
    **_each(_GITLAB, rb"%s{20,}+(?:\.(?:[0-9a-z]{2}\.)?[0-9a-z]{9}\b)?" % _RUN),
    b"pypi-AgE": _RUN + rb"{50,}",
    b"ATATT3x": _RUN + rb"{100,}+=[0-9A-F]{8}",
    b"AKCp": ALNUM + rb"{68,70}",
    b"cmVmdGtu": ALNUM + rb"{56}",
    b"sgp_": rb"(?:%s{16}_|local_)?%s{40,}" % (HEX, ALNUM),
    **_each("bkua_ bkaa_ bkaj_ bkar_ bkct_ bkpt_", _RUN + rb"{40,}"),
    **_each("rubygems_ pul- sntryu_", HEX + rb"{40,}"),
    b"sntrys_": rb"eyJ%s{20,}+={0,2}_%s{43}" % (BASE64, BASE64),
    # Hosting, databases and monitoring
    **_each("dop_v1_ doo_v1_ dor_v1_ napi_ nfp_ ddp_ pnu_ ucat_ csa_", ALNUM + rb"{32,}"),
    **_each("vck_ vca_ vci_ vcp_ vcr_", _RUN + rb"{56}"),
    b"sk.eyJ": rb"%s{40,}+\.%s{22}" % (_RUN, _RUN),
    b"rnd_": ALNUM + rb"{28}",
    b"sbp_": rb"[0-9a-f]{40}",
    b"sb_secret_": _RUN + rb"{30,}",
    **_each("pscale_tkn_ pscale_pw_ pscale_oauth_", rb"[\w.=-]{31,}[\w=-]"),
    b"FlyV1 ": rb"[\w+/=,-]{99,}[\w+/=-]",
    b"v1.0-": rb"%s{24}-%s{146}" % (HEX, HEX),
    b"sha256~": _RUN + rb"{43}",
    b"SWMKEY-1-": BASE64 + rb"{40,}",
    b"tskey-": rb"[a-z]{3,8}-%s{8,}+-%s{20,}" % (ALNUM, ALNUM),
    b"glsa_": ALNUM + rb"{32}_%s{8}" % HEX,
    **_each("glc_ eyJrIjoi", BASE64 + rb"{40,}+={0,2}"),
    b"eyJhIjoi": rb"%s{44}LCJ0Ijoi%s{60,}+={0,2}" % (BASE64, BASE64),  # a Cloudflare tunnel
    b"essu_": _RUN + rb"{60,}+={0,2}",
    b"dt0c01.": rb"%s{24}\.%s{64}" % (ALNUM, ALNUM),
    **_each("NRAK- NRII-", _RUN + rb"{27,}"),
    b"LUFRPT": BASE64 + rb"{40,}+={0,2}",
    b"phx_": _RUN + rb"{41,}",
    # Stores of secrets
    **_each("hvs. hvb.", _RUN + rb"{24,}"),
    **_each("dp.st. dp.pt.", rb"(?:[\w-]{2,35}\.)?%s{40,44}" % ALNUM),
    b"A3-": rb"[A-Z0-9]{6}-[A-Z0-9]{6}-?[A-Z0-9]{5}(?:-[A-Z0-9]{5}){3}",
    b"ops_eyJ": rb"[\w+/-]{250,}+={0,2}",
    b"AGE-SECRET-KEY-1": rb"[A-Z0-9]{58}",
    # Payments and shops
    b"sk_": rb"(?:live_|test_|prod_)?%s{24,}" % ALNUM,
    b"rk_": rb"(?:live|test|prod)_%s{24,}" % ALNUM,
    b"whsec_": BASE64 + rb"{24,}={0,2}",
    **_each("shpat_ shpca_ shppa_ shpss_", ALNUM + rb"{32,}"),
    **_each("EZAK EZTK", ALNUM + rb"{54}"),
    # Messages and documents
    b"xox": rb"(?:[abceprs]-|o-\d)[A-Za-z0-9-]{10,}"
    rb"|d-[\w+/%-]{100,}+=*|e\.xox[bp]-[A-Za-z0-9-]{10,}",
    b"xapp-": rb"\d-[A-Za-z0-9-]{20,}",
    b"SG.": rb"%s{22}\.%s{43}" % (_RUN, _RUN),
    **_each("ntn_ lin_api_ mlsn. rdme_ rootly_ waka_ p8e- pina_", ALNUM + rb"{30,}"),
    b"cnvca": _RUN + rb"{51}",
    # A JWT
    b"eyJ": rb"%s{8,}+\.(?:eyJ%s{4,}+|e30)\.%s*+" % (_RUN, _RUN, _RUN),
}

# Some keys are marked after their start. By mark: the characters up to its end, and the whole key.
MARKED_KEYS = {
    b"jqqj99": (58, rb"%s{52}JQQJ99%s{26}(?:%s{2}==)?" % (ALNUM, ALNUM, ALNUM)),
    b"nral": (40, HEX + rb"{36}NRAL"),
    # Resend's prefix ends many words, so it is looked for with the sign before it.
    **dict.fromkeys(
        (b'"re_', b"'re_", b"`re_", b"=re_"), (3, rb"re_%s{8}_%s{24}" % (ALNUM, ALNUM))
    ),
    # So is the start of today's Discord bots' tokens, which is common in base64.
    **dict.fromkeys(
        (b'"mt', b"'mt", b"=mt", b" mt"), (2, rb"MT%s{24}\.%s{6}\.%s{38}" % (_RUN, _RUN, _RUN))
    ),
    b"q~": (6, rb"[\w~.]{3}\dQ~[\w~.-]{31,34}"),
}
