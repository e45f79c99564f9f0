package admin

import "example.com/tribus/internal/door/rocketmq/remoting"

const (
	noUsers    = " changes users or access rules, and the RocketMQ door has none"
	noReplicas = " concerns masters and slaves, which have no part in how this broker replicates: see tribus cluster status"
	noFiles    = " concerns files of upstream's store"
	noColdData = " concerns upstream's limits on reading cold data"
)

// refusals say what each of the other admin requests is for, so that users learn what they reached for.
var refusals = map[remoting.Code]string{
	3001: "createUser" + noUsers,
	3002: "updateUser" + noUsers,
	3003: "deleteUser" + noUsers,
	3006: "createAcl" + noUsers,
	3007: "updateAcl" + noUsers,
	3008: "deleteAcl" + noUsers,

	907:  "haStatus" + noReplicas,
	908:  "resetMasterFlushOffset" + noReplicas,
	1007: "getBrokerEpoch" + noReplicas,

	321:    "queryCq" + noFiles,
	354:    "checkRocksdbCqWriteProgress" + noFiles,
	355:    "rocksDBConfigToJson" + noFiles,
	2004:   "setCommitLogReadAheadMode" + noFiles,
	200056: "exportPopRecord" + noFiles,

	2001: "updateColdDataFlowCtrGroupConfig" + noColdData,
	2002: "removeColdDataFlowCtrGroupConfig" + noColdData,
	2003: "getColdDataFlowCtrInfo" + noColdData,

	323: "a transaction that was set aside cannot be checked again: send its message anew from TRANS_CHECK_MAX_TIME_TOPIC",
	353: "a group cannot be forbidden one topic: use updateSubGroup -s false, or the topic's perm",
	513: "this broker has no static topics",
}
